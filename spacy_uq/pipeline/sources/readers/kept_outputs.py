"""Keeping the scores that a stock component throws away, so that its model runs only once."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from spacy.tokens import Doc
from thinc.api import Model

# This splits a model's input and output into each Doc and its share of the output.
ByDoc = Callable[[Any, Any], Iterable[tuple[Doc, Any]]]


class KeptOutputs:
    """Wraps a model's forward function, and remembers its output for each Doc."""

    def __init__(self, forward: Callable, by_doc: ByDoc) -> None:
        self._forward, self._by_doc = forward, by_doc
        self._kept: WeakKeyDictionary[Doc, tuple[int, Any]] = WeakKeyDictionary()

    @classmethod
    def of(cls, model: Model, by_doc: ByDoc) -> "KeptOutputs":
        if not isinstance(kept := model._func, cls):
            model.replace_callbacks(kept := cls(kept, by_doc), init=model.init)
        return kept

    def __call__(self, model: Model, inputs: Any, is_train: bool) -> tuple[Any, Callable]:
        outputs, backprop = self._forward(model, inputs, is_train=is_train)
        if not is_train:
            for doc, output in self._by_doc(inputs, outputs):
                self._kept[doc] = len(doc), output
        return outputs, backprop

    def take(self, docs: Sequence[Doc], run: Callable[[list[Doc]], object]) -> list[Any]:
        """Return each Doc's output, and forget it.

        `run` is first called on the Docs that have no output, or have been retokenised since. A Doc
        that still did not reach the model gets None.
        """
        if unseen := [doc for doc in docs if self._kept.get(doc, (None,))[0] != len(doc)]:
            run(unseen)
        taken = {doc: self._kept.pop(doc, (0, None))[1] for doc in set(docs)}
        return [taken[doc] for doc in docs]

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptOutputs, (self._forward, self._by_doc)
