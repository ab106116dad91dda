"""Helpers that put levels, risks and promises into words for summaries."""

from collections.abc import Mapping


def share(level: float) -> str:
    """Format a requested level as a percentage without rounding it, such as 95% or 99.95%."""
    return f"{level * 100:.6g}%"


def shares(levels: Mapping[str, float]) -> str:
    return ", ".join(f"{label} {share(level)}" for label, level in levels.items())


def chance(risk: float) -> str:
    return f"unless these examples were a misleading sample (a {share(risk)} risk at most)"


def noun(promise: str) -> str:
    return {"redact": "redaction"}.get(promise, promise.replace("_", " "))
