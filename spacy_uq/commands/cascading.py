"""`spacy-uq cascade`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

from spacy.language import Language
from typing_extensions import Unpack

from ..cascades.fitting import cascade_in, fit, join
from ..cascades.routing import RoutingSummary, Wish
from ..files.limits import MAX_LOADED_ROWS
from ..files.progress import progress
from ..files.reader import Reader, Reading, too_many
from ..files.rows import DataError, Row
from ..files.write.model_output import ModelOutput
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..pipeline.storage.saving import save
from ..report.cascade import fitted_part
from ..report.page import report_page
from .shell import flags
from .shell.declaration import Flag, command
from .shell.plain_text import summaries_text


def read_texts(data: str | Path, reading: Reading) -> list[Row]:
    """All at once, so that a fault in the file costs no call to a model."""
    rows: list[Row] = []
    for row in Reader(data, reading):
        if len(rows) == MAX_LOADED_ROWS:
            raise too_many(row.place)
        rows.append(Row(row.place, row.text))
    if not any(row.text.strip() for row in rows):
        raise DataError(f"{data}: there are no texts in it.")
    return rows


def with_a_bar(rows: list[Row], what: str) -> Iterable[str]:
    return progress((row.text for row in rows), what, len(rows))


def save_with_report(nlp: Language, summary: RoutingSummary, target: ModelOutput) -> None:
    with target.folder(lambda: report_page([], "", cascades=[fitted_part(summary)])) as folder:
        save(nlp, folder)


@command(
    example="spacy-uq cascade model hf:dslim/bert-base-NER news.txt -o chain --agreement 0.97",
    note="For entities, STRONG reads one sentence at a time, and agreement is the F1 against that.",
    show=lambda summary, _: summaries_text({"uq_cascade": summary}),
)
def cascade(
    fast: Annotated[ModelLike, flags.model_argument("FAST", "It reads every text.")],
    strong: Annotated[
        ModelLike, flags.model_argument("STRONG", "It is asked where FAST is unsure.")
    ],
    data: flags.Texts,
    output: flags.Folder,
    *,
    agreement: Annotated[
        float | None, Flag("How often the answer must be STRONG's. Default: 0.98.")
    ] = None,
    budget: Annotated[
        float | None, Flag("The share to send to STRONG, in place of --agreement.", metavar="SHARE")
    ] = None,
    risk: flags.Risk = 0.1,
    label_map: Annotated[
        Mapping[str, str] | None,
        flags.label_map_flag("STRONG=FAST,...", "FAST's names for STRONG's labels."),
    ] = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> RoutingSummary:
    """`spacy_uq.cascade` on a file of texts, saved to `output` with a report beside it."""
    wish = Wish.of(agreement, budget, risk)
    target = ModelOutput(output, report=True, force=force, source=data, models=[fast, strong])
    rows = read_texts(data, reading)
    first, second = open_pipeline(fast, gpu, component), open_pipeline(strong, gpu, component)
    nlp = join(first, second, label_map or {}, component)
    fit(nlp, with_a_bar(rows, "Asking both models"), wish)
    save_with_report(nlp, summary := cascade_in(nlp).summary, target)
    return summary
