"""Calibrating a pipeline with no data, from the evidence that `train` saved in it."""

import shlex
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from spacy.language import Language

from ...core.calibration.fitted import Calibration
from ...core.calibration.refitting import refitted
from ...core.calibration.request import Request
from ...core.calibration.saved_evidence import MAX_BYTES
from ...core.calibration.summary import Summary
from ...core.promises.refusal import CalibrationError
from ...core.words import noun
from ..sources.protocol import Source, choose_sources
from .calibrate import install_together

_NO_EVIDENCE = (
    "{names} has no saved evidence, so give a labelled file to calibrate on. Only `train` saves "
    f"evidence, unless it is over {MAX_BYTES // 10**6} MB or --redact is asked for. Saved evidence "
    "is dropped when the model changes, or is calibrated on a file."
)


def _flags(settings: Mapping[str, Any]) -> Iterator[str]:
    """Write keywords as flags. A setting that is None is left out, as is a label's level."""
    for name, setting in settings.items():
        values = [] if setting is None else [setting]
        if isinstance(setting, Mapping):
            values = [f"{label}={level}" for label, level in setting.items() if level is not None]
        for value in values:
            yield from (f"--{name.replace('_', '-')}", str(value))


def commands_for_refusals(
    calibration: Calibration | None, model: str | Path, asked: Request | None = None
) -> Iterator[str]:
    """For each refused promise, say which command makes it at the level that is attainable.

    `asked` is a request that `model` does not hold, because it was refused. The command repeats
    the rest of that request, on which the attainable level may depend.
    """
    if calibration is None or (saved := calibration.saved_evidence) is None:
        return
    others: dict[str, Any] = {}
    if asked is not None:
        others = {name: x for name, x in asked.levels.items() if name in calibration.promises}
        others |= {"max_novelty": asked.max_novelty, "audit": asked.audit}
    if saved.risk != Request.risk:
        others["risk"] = saved.risk
    for promise, refusal in calibration.summary["refused"].items():
        level = refusal["attainable"]
        if isinstance(level, Mapping):
            level = {**refusal["asked"], **level}
        flags = list(_flags({promise: level}))
        if not flags or saved.lacks([promise, *calibration.promises]):
            continue
        flags += _flags(others)
        folder = Path(model) if Path(model).name not in ("", "..") else Path(model).resolve()
        words = ["spacy-uq", "calibrate", str(model), *flags, "-o", f"{folder}-looser"]
        yield (
            f"To promise the {noun(promise)} that is attainable, with no more labels or training, "
            f"run `{shlex.join(words)}`."
        )


def _fit(source: Source, earlier: Calibration, request: Request, model: str | Path) -> Calibration:
    assert earlier.saved_evidence is not None
    try:
        calibration = refitted(earlier, request.for_task(source.task))
        if refusals := list(Summary(calibration.summary).refusals()):
            remedies = commands_for_refusals(calibration, model, request)
            raise CalibrationError(" ".join([*refusals, *remedies]))
    except CalibrationError as error:
        raise CalibrationError(f"Cannot calibrate {source.name}. {error}") from None
    if (risk := earlier.saved_evidence.risk) < request.risk:
        warnings.warn(
            f"{source.name}'s promises had a risk of {risk}, and now have {request.risk}. To keep "
            f"the lower one, pass risk={risk} (--risk) again.",
            stacklevel=4,
        )
    return calibration


def calibrate_from_saved(
    nlp: Language, request: Request, component: str | None, model: str | Path
) -> dict[str, Summary]:
    """Calibrate each component that has saved evidence. If any is refused, none is changed.

    `model` is the pipeline's folder, for the command that a refusal suggests.
    """
    sources = list(choose_sources(nlp, component).values())
    found = [(x, own) for x in sources if (own := x.calibration.current()) and own.saved_evidence]
    if not found:
        names = " and ".join(source.filed_under for source in sources)
        raise CalibrationError(_NO_EVIDENCE.format(names=names))
    if not request.levels and request.max_novelty is None and request.audit is None:
        raise ValueError("Give a labelled file, or say what to change, as in --precision 0.9.")
    sources = [source for source, _ in found]
    request.check_tasks([source.task for source in sources])
    fitted = [_fit(source, earlier, request, model) for source, earlier in found]
    names_in_records = [source.filed_under for source in sources]
    return dict(zip(names_in_records, install_together(sources, fitted), strict=True))
