"""`spacy-uq redact`."""

from collections.abc import Sequence
from pathlib import Path

from typing_extensions import Unpack

from ..files.reader import Reading
from ..files.rows import counted, log
from ..files.write.output import Output
from ..files.write.records import form_of
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..redaction.exports.run import redact_file
from ..redaction.stand_ins import Style, check_style
from .prediction import Workers


def redact(
    model: ModelLike,
    data: str | Path,
    output: str | Path | None = None,
    *,
    style: Style = "label",
    keep: str | Sequence[str] | None = None,
    no_promise: bool = False,
    no_patterns: bool = False,
    ray: bool = False,
    address: str | None = None,
    workers: int | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write each row with all of its columns redacted in place. Returns how many rows.

    It stops, and writes nothing, unless the pipeline has a promise to redact that still holds,
    or `no_promise` is set. `keep` names the columns to leave as they are. `output` and the
    settings of Ray are as for `predict`; a .txt file gets a text a line. No error or warning
    quotes the data.
    """
    check_style(style)
    pool = Workers(ray, address, workers, gpu)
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
