"""Typed values as plain data and back, with no pickling: only classes marked here can be loaded."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from .plugins import load_plugins

FORMAT_VERSION = 3
Saved = TypeVar("Saved", bound=type)
_KIND = "@kind"
_CLASSES: dict[str, type] = {}


def saved_as(name: str) -> Callable[[Saved], Saved]:
    """Register a dataclass so that it can be saved and loaded.

    `name` and the names of the fields are part of the saved format, so they must never change.
    """

    def register(kind: Saved) -> Saved:
        _CLASSES[name] = kind
        return kind

    return register


def to_plain(value: Any) -> Any:
    """Convert a value to dicts, lists, numbers, strings and arrays."""
    for name, kind in _CLASSES.items():
        if type(value) is kind:
            parts = {field.name: to_plain(getattr(value, field.name)) for field in fields(kind)}
            # The name is wrapped in a list to tell it from a user's label that happens to be called
            # "@kind".
            return {_KIND: [name], **parts}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value


def from_plain(value: Any) -> Any:
    """Rebuild a value from the output of `to_plain`."""
    if isinstance(value, np.ndarray):
        return value.copy()  # Unpacked arrays are read-only, which makes torch warn.
    if isinstance(value, list | tuple):
        return [from_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    parts = {key: from_plain(item) for key, item in value.items()}
    if not isinstance(parts.get(_KIND), list):
        return parts
    (name,) = parts.pop(_KIND)
    if name not in _CLASSES:
        load_plugins()
    if name not in _CLASSES:
        raise ValueError(f"it holds a {name!r}, which this spacy-uq does not know")
    return _CLASSES[name](**parts)
