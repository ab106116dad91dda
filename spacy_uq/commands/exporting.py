"""`spacy-uq export`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from ..files.rows import log
from ..files.write.output import Output
from ..integrations.onnx_export.folder import FILES, export_files
from ..pipeline.sources.protocol import choose_sources
from ..pipeline.storage.loading import open_pipeline
from .shell import flags
from .shell.declaration import command


@command(example="spacy-uq export model -o served")
def export(
    model: flags.Model,
    output: Annotated[str | Path, flags.output_flag("The folder to write.")],
    *,
    component: flags.Component = None,
    force: flags.Force = False,
) -> list[Path]:
    """Write a calibrated classifier to the folder `output`, for ONNX Runtime. Returns the files.

    It raises ValueError, and writes nothing, if the model cannot be exported or if the export does
    not give the pipeline's answers.
    """
    if str(output) == "-":
        raise ValueError("An export is a folder, and cannot be written to standard output.")
    paths = {name: Path(output, name) for name in FILES}
    targets = {x: Output(paths[x], force=force, source=[], models=[model]) for x in FILES}
    nlp = open_pipeline(model, component=component)
    (name, source), *others = (sources := choose_sources(nlp, component)).items()
    if others:
        raise ValueError(
            f"An export holds one component. Name one of {list(sources)} with --component."
        )
    try:
        files = export_files(nlp, source)
    except ValueError as error:
        raise ValueError(f"{name} cannot be exported: {error}") from None
    with ExitStack() as unfinished:  # No file is replaced until all three have been written.
        for file, content in files.items():
            stream = unfinished.enter_context(targets[file].file("wb"))
            stream.write(content)
            stream.flush()
    log.info(f"Wrote {output}, and checked that it gives the same answers as the pipeline.")
    if (calibration := source.calibration.current()) and "precision" not in calibration.promises:
        log.warning(
            "The model has no promise of precision, so its `abstain` is never false. Calibrate "
            "it with --precision to get one."
        )
    log.info(f"Run it with: python {paths['predict.py']} < texts.txt")
    return list(paths.values())
