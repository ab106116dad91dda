"""A stock model's scores, which its component throws away, kept so that it need not run twice."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from spacy.tokens import Doc
from thinc.api import Model

ByDoc = Callable[[Any, Any], Iterable[tuple[Doc, Any]]]  # from a model's input and output


class KeptOutputs:
    """Stands in for a model's forward function, and passes everything through unchanged."""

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
        """`run` is called on the Docs that the model has not just seen, with those tokens.

        None stands for a Doc that even then did not reach the model.
        """
        if unseen := [doc for doc in docs if self._kept.get(doc, (None,))[0] != len(doc)]:
            run(unseen)
        taken = {doc: self._kept.pop(doc, (0, None))[1] for doc in set(docs)}
        return [taken[doc] for doc in docs]

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptOutputs, (self._forward, self._by_doc)
