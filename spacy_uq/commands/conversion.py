"""`spacy-uq convert`."""

from pathlib import Path
from typing import Annotated

from typing_extensions import Unpack

from ..files.labelled.converting import docs_of, read_to_convert
from ..files.labelled.docs import blank_pipeline, to_docbin
from ..files.reader import Reading
from ..files.rows import counted, log
from ..files.write.output import Output
from .shell import flags
from .shell.declaration import Flag, command


@command(example="spacy-uq convert export.json -o train.spacy")
def convert(
    data: flags.Input,
    output: Annotated[str | Path, flags.output_flag("The .spacy file to write.")],
    *,
    task: flags.TaskName = None,
    lang: Annotated[str, Flag("The code of the language whose tokenizer splits the texts.")] = "en",
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> int:
    """Write every row of `data` to a DocBin, with whatever annotation it has. Returns how many.

    It raises DataError if the file seems to have annotation, and none could be read.
    """
    target, nlp = Output(output, force=force, source=data), blank_pipeline(lang)
    rows = read_to_convert(data, reading, task)
    with target.file("wb") as stream:
        stream.write(to_docbin(docs_of(nlp, rows)))
    if Path(output).suffix not in (".spacy", ""):
        log.warning(f"{output} is a DocBin. spaCy reads it only if you rename it to end in .spacy.")
    log.info(f"Wrote {counted(len(rows), 'Doc')} to {output}.")
    return len(rows)
