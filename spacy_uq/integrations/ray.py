"""A callable for Ray Data's `map_batches`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..pipeline.annotation.arrow import pa, result_types
from ..pipeline.annotation.export import result_keys, results
from ..pipeline.sources.protocol import filed_under
from ..pipeline.storage.loading import ModelLike, open_pipeline, use_device


def _column(values: Any) -> Any:
    """Convert a column. Arrow takes only one dimension, so any others become nested lists."""
    if isinstance(values, np.ndarray) and values.ndim > 1:
        rows, width, *rest = values.shape
        inner = _column(values.reshape(rows * width, *rest))
        return pa.LargeListArray.from_arrays(np.arange(rows + 1) * width, inner)
    if isinstance(values, list) or getattr(values, "dtype", None) == np.dtype(object):
        values = [_nested(x) if isinstance(x, np.ndarray) else x for x in values]
    return pa.array(values, from_pandas=True)  # pandas has NaN for a missing text


def _nested(row: np.ndarray) -> Any:
    return [_nested(part) for part in row] if row.ndim > 1 else row


def _table(batch: Any) -> pa.Table:
    """Convert a batch to an Arrow table a column at a time, which drops a DataFrame's index."""
    if not hasattr(batch, "items"):
        return pa.table(batch)
    columns = {}
    for name, values in batch.items():
        try:
            is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
            columns[str(name)] = values if is_arrow else _column(values)
        except (pa.ArrowException, OverflowError) as error:
            raise ValueError(
                f"The column {name!r} fits no Arrow type ({error}). Drop it or cast it first."
            ) from error
    return pa.table(columns)


class Predictor:
    """Gives what `spacy-uq predict` does, as columns. Ray makes one for each actor.

    `model` must be readable on every worker. `id_column` is kept beside the results, since Ray
    does not keep the order of rows; the other columns go under `input`.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        id_column: str = "id",
        text_column: str = "text",
        gpu: int = -1,
        component: str | None = None,
    ) -> None:
        self._nlp, self._gpu = open_pipeline(model, gpu, component), gpu
        self._component = component and filed_under(self._nlp, component)
        self._id, self._text = id_column, text_column
        self._schema = pa.schema(result_types(result_keys(self._nlp, self._component)))
        if id_column in (*self._schema.names, "input", text_column):
            raise ValueError(f"id_column cannot be {id_column!r}, which the results use.")

    def _texts(self, table: pa.Table) -> list[str]:
        for setting, name in (("id_column", self._id), ("text_column", self._text)):
            if name not in table.column_names:
                raise ValueError(
                    f"There is no column {name!r}. Set {setting} to one of {table.column_names}."
                )
        texts = ["" if text is None else text for text in table[self._text].to_pylist()]
        for i, text in enumerate(texts):
            if not isinstance(text, str) or len(text) > self._nlp.max_length:
                raise ValueError(
                    f"Row {table[self._id][i]}: {self._text!r} must be a text of up to "
                    f"{self._nlp.max_length:,} characters."
                )
        return texts

    def __call__(self, batch: pa.Table | Mapping[str, Any]) -> pa.Table:
        """Takes an Arrow table, a pandas DataFrame or a dict of numpy arrays."""
        use_device(self._gpu)  # Ray Data calls this from a different thread than `__init__`.
        table = _table(batch)
        scored = pa.Table.from_pylist(
            results(self._nlp, self._texts(table), self._component), self._schema
        )
        others = table.drop_columns([self._id, self._text])
        if others.num_columns:
            scored = scored.append_column("input", others.to_struct_array())
        return scored.add_column(0, self._id, table[self._id])
