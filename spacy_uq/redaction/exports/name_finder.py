"""A pipeline as the finder of names in a table, with its promise or without one."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from spacy.language import Language

from ...core.hidden_spans import HiddenSpan, merged, redaction
from ...pipeline.annotation.export import results
from ...pipeline.sources.protocol import sources_of
from ...pipeline.sources.validity.rulers import rulers_of
from ..names.guesses import PERSON_LABELS, WORD, guess_names
from ..names.lexicon import lexicon_of
from ..redacted_text import NO_PROMISE
from ..texts.word_features import surroundings_of
from .cells import is_sure
from .ruler_matches import RulerMatches

# A model reads a name poorly with no sentence around it.
_FRAMES = (("I spoke to ", " yesterday."), ("We have heard nothing about ", " since Monday."))
_PLACE_LABELS = {"GPE", "LOC", "NORP", "LANGUAGE"}
_MOST_REMEMBERED = 100_000
_LONGEST_NAME = 6  # words


class NameFinder:
    def __init__(self, nlp: Language, *, promised: bool) -> None:
        self._nlp, self.promised = nlp, promised
        self.lexicon = lexicon_of(nlp, surroundings_of(nlp))
        sources = sources_of(nlp).values()
        own = {label for source in sources for label in source.labels}
        calibrations = filter(None, (source.calibration.current() for source in sources))
        hidden = {x for each in calibrations for x in each.summary.get("redacted_labels", ())}
        self._knows_people = bool(own & PERSON_LABELS)
        self.person_label = min(hidden & PERSON_LABELS or own & PERSON_LABELS or {"PERSON"})
        self._hidden_labels = hidden
        self.hides_people = not promised or bool(hidden & PERSON_LABELS)
        self._people: dict[str, bool] = {}
        self.ruler_matches = RulerMatches(nlp)

    def spans(self, text: str, result: Mapping[str, Any]) -> list[HiddenSpan]:
        """What to hide in `text`, given the pipeline's result for it."""
        if self.promised:
            if (promised := result.get("redactions")) is None:
                raise ValueError(f"Stopped, since {NO_PROMISE}")
            return promised
        guessed = (redaction(*x) for x in guess_names(text, result["ents"], self.lexicon))
        (matched,) = self.ruler_matches.in_each([text])
        return merged([*matched, *guessed, *(result.get("redactions") or ())])

    def sure_spans(self, values: Sequence[str], ignored: Collection[str]) -> list[list[HiddenSpan]]:
        """Find in ids, amounts and statuses what a ruler matches, or a promise is sure of.

        A promise hides any word that has a small chance of being private, which would be most ids.
        The promise's spans do not count if they have one of the `ignored` labels.
        """
        if not list(rulers_of(self._nlp)) and self._hidden_labels.issubset(ignored):
            return [[] for _ in values]
        found = []
        matches = self.ruler_matches.in_each(values)
        for result, spans in zip(results(self._nlp, values), matches, strict=True):
            by_rule = (x for x in result["ents"] if x["confidence"] is None)
            spans += (redaction(x["start_char"], x["end_char"], x["label"]) for x in by_rule)
            for span in filter(is_sure, result.get("redactions") or ()):
                if span["confidence"] is None or span["label"] not in ignored:
                    spans.append(span)
            found.append(merged(spans))
        return found

    def _labels_in_frames(self, names: Sequence[str]) -> list[list[set[str]]]:
        """For each name and each frame, the labels that the model gives to it."""
        texts = [before + name + after for name in names for before, after in _FRAMES]
        read = iter(results(self._nlp, texts))

        def labels(start: int, end: int) -> set[str]:
            spans = (x for x in next(read)["ents"] if x["start_char"] < end)
            return {x["label"] for x in spans if x["end_char"] > start}

        return [[labels(len(x), len(x) + len(name)) for x, _ in _FRAMES] for name in names]

    def _is_person(self, words: Sequence[str], labels: Sequence[set[str]]) -> bool:
        lexicon = self.lexicon
        if any(map(lexicon.is_never_a_name, words)) and not any(map(lexicon.may_be_a_name, words)):
            return False  # A model may take "Awaiting Customer" for a person.
        votes = [bool(x & PERSON_LABELS if self._knows_people else x) for x in labels]
        if all(votes) or (any(votes) and not all(map(lexicon.is_ordinary, words))):
            return True
        if len(words) == 1 and lexicon.is_also_a_name(words[0]):
            return True
        is_place = any(x & _PLACE_LABELS for x in labels)
        return not is_place and all(map(lexicon.resembles_a_name, words))

    def people_among(self, values: Collection[str]) -> set[str]:
        """The short values that are a person's name, or hold one, in whatever case."""
        if len(self._people) > _MOST_REMEMBERED:
            self._people.clear()
        names = {value: " ".join(WORD.findall(value)).title() for value in values}
        new = []
        for name in sorted(set(names.values()).difference(self._people)):
            words = name.split()
            self._people[name] = False
            if len(words) <= _LONGEST_NAME and not all(map(self.lexicon.is_never_a_name, words)):
                new.append(name)
        for name, labels in zip(new, self._labels_in_frames(new), strict=True):
            self._people[name] = self._is_person(name.split(), labels)
        return {value for value, name in names.items() if self._people[name]}
