"""Numbers and promises as the summaries say them."""

from collections.abc import Mapping


def share(level: float) -> str:
    """A level that was asked for, with no rounding: 95%, 99.95%."""
    return f"{level * 100:.6g}%"


def shares(levels: Mapping[str, float]) -> str:
    return ", ".join(f"{label} {share(level)}" for label, level in levels.items())


def chance(risk: float) -> str:
    return f"unless these examples were a misleading sample (a {share(risk)} risk at most)"


def noun(promise: str) -> str:
    return {"redact": "redaction"}.get(promise, promise)
