"""Letting a task's model be called on a list of Docs, as `spacy debug model` does."""

from collections.abc import Callable
from functools import partial
from typing import Any

from spacy.tokens import Doc
from thinc.api import Model

from .task import Batch

BatchOf = Callable[[list[Doc]], Batch]


def accept_docs(model: Model, batch_of: BatchOf) -> None:
    """Let `model` be called on plain Docs. `batch_of` adds the component's usual arguments."""
    model.replace_callbacks(partial(_forward, model._func, batch_of), init=model.init)


def _forward(
    forward: Callable, batch_of: BatchOf, model: Model, given: Any, is_train: bool
) -> tuple[Any, Callable]:
    if isinstance(given, Batch):
        return forward(model, given, is_train)
    if is_train:
        raise ValueError(
            f"{model.name} works out its loss inside the network, so it cannot learn from Docs "
            "alone. Call the component's update with Examples."
        )
    if not (docs := [doc for doc in given if len(doc)]):
        raise ValueError(f"{model.name} needs a Doc that is not empty.")
    return forward(model, batch_of(docs), is_train)
