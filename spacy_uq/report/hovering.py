"""An explanation in words, which the browser shows when the pointer rests on a prediction."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..core.results import Record
from .wording import percent

_CAUSES = {
    "low confidence": "",
    "strange text": " It is stranger than {novelty} of the calibration texts.",
    "no label fits": " No label is likely enough to be in its label set.",
    "model failed": " The strong model gave no answer ({failure}).",
}


def _decision(record: Record) -> Iterator[str]:
    if reason := record.get("reason"):
        about = {"novelty": percent(record.get("novelty")), "failure": record.get("failure")}
        yield f"Abstains: {reason}.{_CAUSES[reason].format_map(about)}"
    elif record.get("abstain") is not None:
        yield "Abstains." if record["abstain"] else "Answered."
    elif record.get("confidence") is not None:
        yield "No promised precision covers this answer."
    if None not in (confidence := record.get("confidence"), threshold := record.get("threshold")):
        # Show as many digits as it takes to tell the two apart.
        enough = (n for n in range(1, 5) if percent(confidence, n) != percent(threshold, n))
        digits = next(enough, 1)
        yield f"Confidence {percent(confidence, digits)}, threshold {percent(threshold, digits)}."


def _rival(rival: Mapping[str, Any]) -> str:
    name = f"“{rival['text']}” as {rival['label']}" if "text" in rival else rival["label"]
    return name if rival["score"] is None else f"{name} ({percent(rival['score'])})"


def hover_text(record: Record, explanation: Mapping[str, Any]) -> str:
    """Describe a record, with the explanation of its Doc, entity or token, which may be empty."""
    lines = list(_decision(record))
    if rivals := explanation.get("alternatives"):
        heading = "Rivals, before calibration" if "text" in rivals[0] else "Runners-up"
        lines.append(f"{heading}: {', '.join(map(_rival, rivals))}.")
    if rows := explanation.get("similar"):
        lines.append("Most similar training rows:")
        lines += (f"  {row['place']} ({', '.join(row['labels']) or 'no label'})" for row in rows)
    return "\n".join(lines)
