"""The two pipelines of a cascade. The first drafts on the Doc itself, and the second may fail."""

import json
import time
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH
from spacy.language import Language
from spacy.tokens import Doc, Span

from ..core.calibration.calibrators import EachLabel
from ..core.predictions import Detail
from ..pipeline.sources.protocol import Source
from ..pipeline.sources.validity.fingerprint import Fingerprint
from ..pipeline.sources.validity.reads_and_writes import is_users_own
from ..pipeline.sources.validity.rulers import pattern_hashes, rulers_of
from .blending import Chained

ERROR, NO_ANSWER, UNKNOWN_LABEL = "error", "no answer", "unknown label"
_WITH_RULES = Detail(near_misses_from=2.0)  # lists no near miss, but what rulers have set


class Reply(NamedTuple):
    """What a model says of one text, in its own labels, as plain data."""

    labels: Sequence[str] = ()
    probs: Any = None  # of each label, or of each BILUO tag at each of its own tokens
    places: Any = None  # (tokens, 2), in characters
    entities: Sequence[tuple[int, int, str, float]] = ()  # start, end, label and confidence
    failure: str | None = None
    cause: str = ""


class Stage:
    def __init__(self, nlp: Language, component: str) -> None:
        self.nlp, self.component = nlp, component
        self.words, self.seconds = 0, 0.0

    @property
    def source(self) -> Source:
        return self.nlp.get_pipe(self.component)  # type: ignore[return-value]

    @property
    def before(self) -> list[str]:
        return self.nlp.pipe_names[: self.nlp.pipe_names.index(self.component)]

    @property
    def after(self) -> list[str]:
        return self.nlp.pipe_names[len(self.before) + 1 :]

    @property
    def words_a_second(self) -> float | None:
        return self.words / self.seconds if self.words else None

    @contextmanager
    def timed(self, words: int = 0) -> Iterator[None]:
        """By the clock, since a remote model takes no CPU time."""
        started = time.perf_counter()
        yield
        self.words, self.seconds = self.words + words, self.seconds + time.perf_counter() - started

    def _decisions(self) -> Any:
        """Only a multi-label model's calibration changes its answers."""
        if self.source.task != "textcat_multilabel":
            return None
        return (calibration := self.source.calibration.current()) and calibration.calibrator

    def probs_of(self, scores: Any) -> NDArray:
        """A classifier's. Where labels are independent, one is chosen if it has a half or more."""
        if (calibrator := self._decisions()) is None:
            return scores.measures.probs
        answers = calibrator.apply(scores.predictions(Detail(signals=True)))
        return np.where(answers.chosen, answers.probs.clip(0.5), answers.probs.clip(0, 0.499))

    def _surroundings(self) -> dict[str, int]:
        """A checksum of the settings of each component that is the user's own."""
        pipes = ((name, self.nlp.get_pipe(name)) for name in self.before)
        return {
            name: zlib.crc32(json.dumps(self.nlp.get_pipe_config(name), sort_keys=True).encode())
            for name, pipe in pipes
            if is_users_own(pipe)
        }

    def fingerprint(self) -> Fingerprint:
        own = self.source.fingerprint()
        own = replace(own, settings={**own.settings, **self._surroundings()})
        if not isinstance(calibrator := self._decisions(), EachLabel):
            return own
        return replace(own, weights=own.weights + zlib.crc32(calibrator.curves.tobytes()))


class FastStage(Stage):
    def _run(self, names: Collection[str], docs: Sequence[Doc]) -> None:
        if not names:
            return
        others = [name for name in self.nlp.pipe_names if name not in names]
        for doc, result in zip(docs, self.nlp.pipe(docs, disable=others), strict=True):
            if result is not doc:
                raise ValueError(f"A cascade needs {names} to return the Docs that they are given.")

    def draft(self, docs: Sequence[Doc]) -> Sequence[Any]:
        with self.timed(sum(map(len, docs))):
            self._run(self.before, docs)
            return self.source.predict(docs)

    def finish(self, docs: Sequence[Doc]) -> None:
        self._run(self.after, docs)

    def tokens_were_given(self, doc: Doc) -> bool:
        return not np.array_equal(doc.to_array(ORTH), self.nlp.make_doc(doc.text).to_array(ORTH))


class Question(NamedTuple):
    text: str
    words: list[str] | None = None  # if the tokens were given, and are to be kept
    spaces: list[bool] | None = None

    @classmethod
    def of(cls, span: Span, given: bool) -> "Question":
        if not given:
            return cls(span.text)
        spaces = [bool(token.whitespace_) for token in span[:-1]]
        return cls(span.text, [token.text for token in span], [*spaces, False])


def _raised(error: Exception) -> Reply:
    return Reply(failure=ERROR, cause=f"{type(error).__name__}: {error}")


def _each(work: Callable[[list[Any]], Any], items: list[Any], *, together: bool) -> list[Any]:
    """`work` gives a result for each item. What a batch leaves undone is tried one at a time."""
    done: list[Any] = []
    if together and len(items) > 1:
        try:
            for result in work(items):
                done.append(result)
        except Exception:  # another's code may raise anything; the cause is found below
            pass
    for item in items[len(done) :]:
        try:
            done.append(next(iter(work([item])), None))
        except Exception as error:
            done.append(_raised(error))
    return done


def _in_order(pipe: Any, batch_size: int, docs: list[Doc]) -> Iterator[Any]:
    """A component that makes its calls at once may give the Docs back as they finish."""
    place, ready, due = {id(doc): i for i, doc in enumerate(docs)}, {}, 0
    for i, result in enumerate(pipe.pipe(iter(docs), batch_size=batch_size)):
        if id(result) not in place and len(docs) > 1 and result.text != docs[i].text:
            raise ValueError("no telling which text this Doc answers")
        ready[place.get(id(result), i)] = result
        while due in ready:
            yield ready.pop(due)
            due += 1


class StrongStage(Stage):
    """`known` are the labels that it may give; None allows any."""

    def __init__(self, nlp: Language, component: str, known: Collection[str] | None) -> None:
        super().__init__(nlp, component)
        self.known = known
        self.failures: Counter[str] = Counter()
        self.first_failure = ""
        self.probe: Mapping[str, float] | None = None
        self._unchanged: Fingerprint | None = None

    @property
    def _rulers(self) -> list[Any]:
        """Those whose entities are part of its answer."""
        before = self.before if self.source.task == "ner" else ()
        return [ruler for ruler in rulers_of(self.nlp) if ruler.name in before]

    @property
    def labels(self) -> list[str]:
        of_rules = (label for ruler in self._rulers for label in ruler.labels)
        return list(dict.fromkeys([*self.source.labels, *of_rules]))

    def _surroundings(self) -> dict[str, int]:
        rules = {ruler.name: sum(pattern_hashes(ruler)) for ruler in self._rulers}
        return super()._surroundings() | rules

    def fingerprint(self) -> Fingerprint:
        """A probe is a paid call, so it waits for a batch that reaches the model."""
        if self._unchanged is not None:
            return self._unchanged
        own = super().fingerprint()
        if own.probe is not None and (self.source.task == "ner" or not self._fault(own.probe)):
            self.probe = own.probe  # a failed call is no sign that the model has changed
        self._unchanged = None if own.probe is None else replace(own, probe=self.probe)
        return replace(own, probe=self.probe)

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        """A reply for each, in order. Nothing that the model does wrong is raised."""
        if not questions:
            return []
        self._unchanged = None
        with self.timed():
            found = _each(lambda some: map(self._doc_of, some), list(questions), together=False)
            self.words += sum(len(doc) for doc in found if isinstance(doc, Doc))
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
        """For the Docs among them. The others have failed already."""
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
        return Reply(failure=UNKNOWN_LABEL, cause=repr(min(strange))) if strange else None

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
        """The model may be a cascade itself."""
        units = predictions.units if isinstance(predictions, Chained) else None
        return () if units is None else set(units.doc[units.failed].tolist())

    def _text_replies(self, scores: Any) -> Iterator[Reply]:
        failed = self._failed_within(scores.predictions(Detail()))
        for number, probs in enumerate(self.probs_of(scores)):
            yield Reply(scores.labels, probs, failure=ERROR if number in failed else None)

    def _entity_replies(self, scores: Any) -> Iterator[Reply]:
        spans, tokens = scores.predictions(_WITH_RULES), scores.tokens
        found: list[list[tuple]] = [[] for _ in scores.docs]
        others, names = spans.set_by_others, np.array(spans.labels, object)[spans.label]
        sure = np.ones(len(others))  # a ruler's entities are part of the answer
        for some, *more in ((spans, names, spans.confidence), (others, others.name, sure)):
            columns = (column.tolist() for column in (some.doc, some.start, some.end, *more))
            for number, *entity in zip(*columns, strict=True):
                found[number].append(tuple(entity))
        places = np.column_stack([tokens.start_char, tokens.end_char])
        failed = self._failed_within(spans)
        for number, (_, first, after) in enumerate(tokens.ranges()):
            labels = {entity[2] for entity in found[number]}
            if self.known is not None and (unknown := labels.difference(self.known)):
                yield Reply(failure=UNKNOWN_LABEL, cause=repr(min(unknown)))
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
                f"{self.source.filed_under} failed on a text ({what}). The work goes on, and such "
                "failures are counted.",
                stacklevel=2,
            )
