"""A cascade's second pipeline. It may be remote or costly, and may fail on any text."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from ..core.predictions import Detail
from ..core.quoting import DATA_IS_SECRET, quoted
from ..pipeline.sources.validity.fingerprint import Fingerprint
from ..pipeline.sources.validity.rulers import pattern_hashes, rulers_of
from .blending import CascadePredictions
from .replies import ERROR, NO_ANSWER, UNKNOWN_LABEL, Question, Reply
from .stages import Stage

# No near miss scores above 1, so this asks only for the entities that rulers have set.
_WITH_RULES = Detail(near_misses_from=2.0)


def _raised(error: Exception) -> Reply:
    """Describe an error of the strong model. Its message may quote the text that it was given."""
    message = "(not shown)" if DATA_IS_SECRET.get() else error
    return Reply(failure=ERROR, cause=f"{type(error).__name__}: {message}")


def _each(work: Callable[[list[Any]], Any], items: list[Any], *, together: bool) -> list[Any]:
    """Run `work`, which gives a result for each item. An item that raises gets a failed `Reply`.

    With `together`, the items go as one batch first, and any left undone are then tried singly.
    """
    done: list[Any] = []
    if together and len(items) > 1:
        try:
            for result in work(items):
                done.append(result)
        except Exception:  # The user's code may raise anything. The loop below finds the cause.
            pass
    for item in items[len(done) :]:
        try:
            done.append(next(iter(work([item])), None))
        except Exception as error:
            done.append(_raised(error))
    return done


def _in_order(pipe: Any, batch_size: int, docs: list[Doc]) -> Iterator[Any]:
    """Yield the component's Docs in their first order, even if it returns them as they finish."""
    place, ready, due = {id(doc): i for i, doc in enumerate(docs)}, {}, 0
    for i, result in enumerate(pipe.pipe(iter(docs), batch_size=batch_size)):
        if id(result) not in place and len(docs) > 1 and result.text != docs[i].text:
            raise ValueError("a component returned a Doc that matches none of the texts")
        ready[place.get(id(result), i)] = result
        while due in ready:
            yield ready.pop(due)
            due += 1


class StrongStage(Stage):
    """Asks the strong model. `known` lists the labels that it may give, and None allows any."""

    def __init__(self, nlp: Language, component: str, known: Collection[str] | None) -> None:
        super().__init__(nlp, component)
        self.known = known
        self.failures: Counter[str] = Counter()
        self.first_failure = ""
        self.probe: Mapping[str, float] | None = None
        self._unchanged: Fingerprint | None = None

    @property
    def _rulers(self) -> list[Any]:
        """The rulers that run before a recogniser. Their entities are part of its answer."""
        before = self.before if self.source.task == "ner" else ()
        return [ruler for ruler in rulers_of(self.nlp) if ruler.name in before]

    @property
    def labels(self) -> list[str]:
        of_rules = (label for ruler in self._rulers for label in ruler.labels)
        return list(dict.fromkeys([*self.source.labels, *of_rules]))

    def _settings_of_earlier_components(self) -> dict[str, int]:
        rules = {ruler.name: sum(pattern_hashes(ruler)) for ruler in self._rulers}
        return super()._settings_of_earlier_components() | rules

    def fingerprint(self) -> Fingerprint:
        """Identify the model. A probe may be a paid call, so it is reused until the next `ask`."""
        if self._unchanged is not None:
            return self._unchanged
        own = super().fingerprint()
        if own.probe is not None and (self.source.task == "ner" or not self._fault(own.probe)):
            self.probe = own.probe  # A failed probe is ignored: it does not show a changed model.
        self._unchanged = None if own.probe is None else replace(own, probe=self.probe)
        return replace(own, probe=self.probe)

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        """Return a reply to each question, in order. The model's errors become failed replies."""
        if not questions:
            return []
        self._unchanged = None
        with self.stopwatch.running():
            found = _each(lambda some: map(self._doc_of, some), list(questions), together=False)
            self.stopwatch.words += sum(len(doc) for doc in found if isinstance(doc, Doc))
            for name in self.before:
                found = self._through(name, found)
            found = self._step(found, self._replies, together=True)
        for reply in found:
            if reply.failure is not None:
                self._note(reply)
        return found

    def _doc_of(self, question: Question) -> Doc:
        if question.words is None:
            return self.nlp.make_doc(question.text)
        return Doc(self.nlp.vocab, question.words, question.spaces)

    @staticmethod
    def _step(found: list[Any], work: Callable[[list[Any]], Any], *, together: bool) -> list[Any]:
        """Apply `work` to the Docs in `found`. Its other items are replies that have failed."""
        results = iter(_each(work, [x for x in found if isinstance(x, Doc)], together=together))
        found = [next(results) if isinstance(x, Doc) else x for x in found]
        nothing = Reply(failure=NO_ANSWER, cause="a component returned no Doc")
        return [x if isinstance(x, Doc | Reply) else nothing for x in found]

    def _through(self, name: str, found: list[Any]) -> list[Any]:
        pipe: Any = self.nlp.get_pipe(name)
        if not hasattr(pipe, "pipe"):
            return self._step(found, lambda docs: map(pipe, docs), together=False)
        return self._step(found, partial(_in_order, pipe, self.nlp.batch_size), together=True)

    def _fault(self, cats: Mapping[str, float]) -> Reply | None:
        """Return a failed reply if these cats are no usable answer, and otherwise None."""
        if not cats or (self.source.task == "textcat" and not any(cats.values())):
            return Reply(failure=NO_ANSWER, cause="it gave no label a score")
        if self.known is None:
            return None
        given = {max(cats, key=cats.__getitem__)}
        if self.source.task == "textcat_multilabel":
            given |= {label for label, score in cats.items() if score >= 0.5}
        # Another classifier of the pipeline may have written some.
        strange = given.difference(self.known, *self.nlp.pipe_labels.values())
        strange = {label for label in strange if cats[label]}
        return Reply(failure=UNKNOWN_LABEL, cause=quoted(min(strange))) if strange else None

    def _replies(self, docs: list[Doc]) -> list[Reply]:
        source = self.source
        if source.task == "ner":
            return [x for part in source.predict(docs) for x in self._entity_replies(part)]
        reads_cats = source.filed_under != source.name
        faults = [self._fault(doc.cats) if reads_cats else None for doc in docs]
        sound = [doc for doc, fault in zip(docs, faults, strict=True) if fault is None]
        replies = (x for part in source.predict(sound) for x in self._text_replies(part))
        return [fault or next(replies) for fault in faults]

    @staticmethod
    def _failed_within(predictions: Any) -> Collection[int]:
        """If the strong model is itself a cascade, list the Docs that its strong model failed."""
        units = predictions.units if isinstance(predictions, CascadePredictions) else None
        return () if units is None else set(units.doc[units.failed].tolist())

    def _text_replies(self, scores: Any) -> Iterator[Reply]:
        failed = self._failed_within(scores.predictions(Detail()))
        for number, probs in enumerate(self.probs_of(scores)):
            yield Reply(scores.labels, probs, failure=ERROR if number in failed else None)

    def _entity_replies(self, scores: Any) -> Iterator[Reply]:
        spans, tokens = scores.predictions(_WITH_RULES), scores.tokens
        found: list[list[tuple]] = [[] for _ in scores.docs]
        others, names = spans.set_by_others, np.array(spans.labels, object)[spans.label]
        sure = np.ones(len(others))  # A ruler's entities are part of the answer.
        for some, *more in ((spans, names, spans.confidence), (others, others.name, sure)):
            columns = (column.tolist() for column in (some.doc, some.start, some.end, *more))
            for number, *entity in zip(*columns, strict=True):
                found[number].append(tuple(entity))
        places = np.column_stack([tokens.start_char, tokens.end_char])
        failed = self._failed_within(spans)
        for number, (_, first, after) in enumerate(tokens.ranges()):
            labels = {entity[2] for entity in found[number]}
            if self.known is not None and (unknown := labels.difference(self.known)):
                yield Reply(failure=UNKNOWN_LABEL, cause=quoted(min(unknown)))
            else:
                own = scores.probs[first:after], places[first:after], found[number]
                yield Reply(spans.labels, *own, failure=ERROR if number in failed else None)

    def _note(self, reply: Reply) -> None:
        assert reply.failure is not None
        self.failures[reply.failure] += 1
        if self.failures[reply.failure] == 1:
            what = f"{reply.failure}: {reply.cause}"
            self.first_failure = self.first_failure or what
            warnings.warn(
                f"{self.source.filed_under} failed on a text ({what}). The other texts are still "
                "read. Later failures of this kind are counted, with no warning.",
                stacklevel=2,
            )
