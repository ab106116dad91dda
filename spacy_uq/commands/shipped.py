"""The configs in the package, and `spacy-uq configs`."""

from importlib import resources
from pathlib import Path

from ..files.rows import counted, log
from ..files.write.output import Output


def shipped_configs() -> dict[str, str]:
    """The text of each config in the package, by a name such as `ner` or `paper/uanet`."""
    root = resources.files("spacy_uq.configs")
    return {
        prefix + file.name.removesuffix(".cfg"): file.read_text("utf-8")
        for prefix, folder in (("", root), ("paper/", root / "paper"))
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".cfg")
    }


def configs(output: str | Path = "configs", *, force: bool = False) -> list[Path]:
    """Write every shipped config to the folder `output`. Returns the files."""
    files = {Path(output, f"{name}.cfg"): text for name, text in shipped_configs().items()}
    targets = [Output(path, force=force, source="-") for path in files]
    for target, text in zip(targets, files.values(), strict=True):
        with target.file() as stream:
            stream.write(text)
    log.info(f"Wrote {counted(len(files), 'config')} to {output}.")
    return list(files)
