"""`spacy-uq calibrate`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typing_extensions import Unpack

from ..core.calibration.request import Request
from ..core.calibration.summary import Summary
from ..files.reader import Reading
from ..files.secrecy import keeping_data_secret
from ..files.write.model_output import ModelOutput
from ..monitoring.calibrating_file import calibrate_on_file
from ..pipeline.calibration.from_saved import calibrate_from_saved
from ..pipeline.storage.loading import open_pipeline
from ..pipeline.storage.saving import save
from .shell import flags
from .shell.declaration import REQUIRED, Argument, Flag, command
from .shell.plain_text import summaries_text


@command(
    example="spacy-uq calibrate en_core_web_sm names.jsonl -o model --label-map PERSON=PER",
    note="Leave out DATA to change the promises of a model from `train`. It then uses the "
    "held-out scores that `train` saved with the model.",
    show=lambda summaries, _: summaries_text(summaries),
    uses_groups=True,
)
def calibrate(
    model: flags.Model,
    data: Annotated[
        str | Path | None,
        Argument("[DATA]", "A labelled file, a folder, or - for stdin."),
    ] = None,
    output: flags.Folder = REQUIRED,
    *,
    coverage: flags.Coverage = None,
    precision: flags.Precision = None,
    label_precision: flags.LabelPrecision = None,
    recall: flags.Recall = None,
    redact: flags.Redact = None,
    max_novelty: flags.MaxNovelty = None,
    audit: flags.Audit = None,
    reviewed: Annotated[
        bool | None,
        Flag(
            "Whether DATA is `predict`'s output, in which people have checked the audits and the "
            "rows that abstained. Default: detected from the file."
        ),
    ] = None,
    risk: flags.Risk = 0.1,
    label_map: flags.LabelMap = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> dict[str, Summary]:
    """Run `spacy_uq.calibrate` on a file, and save the pipeline to `output`.

    A stock pipeline gets `uq_confidence`. Whether the rows are `reviewed` ones is inferred, for a
    file that `predict` or `review` wrote. With `redact`, no error or warning quotes the data.

    Without `data`, the evidence that `train` saved is used. The promises that were made,
    `max_novelty` and `audit` then stay as they are, unless they are given.
    """
    levels = {"coverage": coverage, "precision": precision, "recall": recall, "redact": redact}
    request = Request.of(risk, None, max_novelty, audit, label_precision=label_precision, **levels)
    target = ModelOutput(output, report=False, force=force, source=[data])
    nlp = open_pipeline(model, gpu, component)
    if data is None:
        if label_map or reviewed or any(value is not None for value in reading.values()):
            raise ValueError(
                "--label-map, --reviewed and the options for reading a file need DATA. Give a "
                "labelled file, or leave them out."
            )
        folder = model if isinstance(model, str | Path) else "MODEL"
        summaries = calibrate_from_saved(nlp, request, component, folder)
    else:
        with nullcontext() if redact is None else keeping_data_secret():
            summaries = calibrate_on_file(
                nlp,
                data,
                reading,
                request,
                label_map=label_map,
                component=component,
                reviewed=reviewed,
            )
    with target.folder() as folder:
        save(nlp, folder)
    return summaries
