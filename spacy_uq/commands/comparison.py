"""`spacy-uq compare`."""

from typing import Annotated

from typing_extensions import Unpack

from ..core.calibration.request import check_share
from ..files.reader import Reading
from ..monitoring.comparing_file import compare_on_file
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..report import comparison
from .failures import Figures
from .figure_files import optional_outputs, write_both
from .shell import flags
from .shell.declaration import Flag, command
from .shell.plain_text import table


def _show(by_component: Figures, _: object) -> str:
    texts = []
    for name, figures in by_component.items():
        parts = [f"{name}: {comparison.verdict(figures)}", table(comparison.table(figures))]
        texts.append("\n\n".join([*parts, *comparison.differences(figures)]))
    return "\n".join(texts)


@command(example="spacy-uq compare model retrained last_week.csv", show=_show, uses_groups=True)
def compare(
    old: Annotated[ModelLike, flags.model_argument("OLD", "The model in use.")],
    new: Annotated[ModelLike, flags.model_argument("NEW", "The model that may replace OLD.")],
    data: flags.Data,
    *,
    precision: Annotated[
        float | None,
        Flag(
            "Compare how much each model can answer at this precision. Default: the promised "
            "precision."
        ),
    ] = None,
    json_path: flags.Json = None,
    label_map: flags.LabelMap = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> Figures:
    """Run `spacy_uq.compare` on a labelled file, and add each model's speed to the figures."""
    if precision is not None:
        check_share("precision", precision)
    (json_file,) = optional_outputs([json_path], force, [data], [old, new])
    pipelines = open_pipeline(old, gpu, component), open_pipeline(new, gpu, component)
    figures = compare_on_file(
        pipelines, data, reading, precision=precision, label_map=label_map, component=component
    )
    write_both(json_file, figures)
    return figures
