"""`spacy-uq redact`."""

from collections.abc import Sequence
from typing import Annotated

from typing_extensions import Unpack

from ..files.reader import Reading
from ..files.rows import counted, log
from ..files.write.output import Output
from ..files.write.records import form_of
from ..integrations.pool import Pool
from ..pipeline.storage.loading import open_pipeline
from ..redaction.exports.run import redact_file
from ..redaction.stand_ins import Style, check_style
from .shell import flags
from .shell.declaration import Flag, command


@command(example="spacy-uq redact hider export.csv -o safe.csv --keep status")
def redact(
    model: flags.Model,
    data: flags.Input,
    output: flags.Results = None,
    *,
    style: Annotated[
        Style,
        Flag("What replaces a name: [PER], █████, or [PER_1] numbered by distinct name."),
    ] = "label",
    keep: Annotated[
        str | Sequence[str] | None,
        Flag("A column to leave as it is. Repeat it for several.", metavar="COLUMN"),
    ] = None,
    no_promise: Annotated[
        bool,
        Flag(
            "Allow a model that has no promise to redact, and hide whatever looks like a name. "
            "Nothing is promised about what it misses."
        ),
    ] = False,
    no_patterns: Annotated[
        bool, Flag("Turn off the patterns that find e-mail addresses, phone numbers and the like.")
    ] = False,
    ray: flags.Ray = False,
    address: flags.Address = None,
    workers: flags.WorkerCount = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> int:
    """Write each row with all of its columns redacted in place. Returns how many rows.

    It stops, and writes nothing, unless the pipeline has a promise to redact that still holds,
    or `no_promise` is set. `keep` names the columns to leave as they are. `output` and the
    settings of Ray are as for `predict`; a .txt file gets a text a line. No error or warning
    quotes the data.
    """
    check_style(style)
    pool = Pool(ray, address, workers, gpu)
    form_of(output)
    target = Output(output or "-", force=force, source=data, models=[model])
    nlp = open_pipeline(model, pool.own_gpu)
    count = redact_file(
        nlp,
        data,
        target,
        reading,
        score=pool.score,
        style=style,
        keep=keep,
        promised=not no_promise,
        patterns=not no_patterns,
    )
    log.info(f"Wrote {counted(count, 'redacted row')}{f' to {output}' if output else ''}.")
    return count
