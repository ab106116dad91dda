"""The sizes past which input is refused. docs/files.md states them."""

MAX_TEXT = 1_000_000  # characters, as spaCy's own limit
MAX_ROW = 16_000_000  # characters, with the row's annotation and other columns
MAX_DEPTH = 100  # of nested JSON
MAX_COLUMNS = 16_384  # as Excel's
MAX_LABELS = 2_000
# For what must be held in memory: labelled data, Excel files and DocBins. `predict` streams.
MAX_LOADED_BYTES = 256 * 2**20
MAX_LOADED_ROWS = 1_000_000
