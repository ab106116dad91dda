"""`spacy-uq configs`."""

from pathlib import Path
from typing import Annotated

from ..files.rows import counted, log
from ..files.write.output import Output
from ..training.config import shipped_configs
from .shell import flags
from .shell.declaration import command


@command(example="spacy-uq configs -o configs")
def configs(
    output: Annotated[
        str | Path, flags.output_flag("The folder to write the configs to.")
    ] = "configs",
    *,
    force: flags.Force = False,
) -> list[Path]:
    """Write every shipped config to the folder `output`. Returns the files."""
    files = {Path(output, f"{name}.cfg"): text for name, text in shipped_configs().items()}
    targets = [Output(path, force=force, source="-") for path in files]
    for target, text in zip(targets, files.values(), strict=True):
        with target.file() as stream:
            stream.write(text)
    log.info(f"Wrote {counted(len(files), 'config')} to {output}.")
    return list(files)
