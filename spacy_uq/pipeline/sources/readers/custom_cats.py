"""The scores that any component leaves in `doc.cats`."""

from collections.abc import Mapping, Sequence

import numpy as np
from spacy.tokens import Doc

from ....core.predictions import Task
from ....core.quoting import quoted
from ....stats.entropy import measure
from ....stats.score_scales import as_distributions
from ..scores.texts import TextScores, word_features
from ..tokens import by_token_count
from ..validity.fingerprint import Fingerprint
from .custom import CustomReader


class CustomCatsReader(CustomReader):
    # These are taken from the first Doc, if neither the config nor the probe gives any.
    _first_labels: Sequence[str] = ()

    @property
    def task(self) -> Task:
        return "textcat" if self.reads == "cats" else "textcat_multilabel"

    @property
    def labels(self) -> Sequence[str]:
        if declared := self._declared_labels:
            return declared
        return sorted(self._answers or self._probe_answers() or self._first_labels)

    def fingerprint(self) -> Fingerprint:
        own = super().fingerprint()
        return Fingerprint(0, {**own.settings, "labels": self._declared_labels}, own.probe)

    def _run_on(self, doc: Doc) -> Mapping[str, float]:
        before = dict(doc.cats)  # These were set by an earlier classifier.
        return {str(k): float(v) for k, v in self.pipe(doc).cats.items() if before.get(k) != v}

    def _row(self, doc: Doc, labels: tuple[str, ...], declared: bool) -> list[float]:
        cats = {str(label): value for label, value in doc.cats.items()}
        if cats.keys().isdisjoint(labels):
            found = f"only the cats {quoted(sorted(cats), 200)}" if cats else "no cats"
            raise ValueError(
                f"{self._name} wrote {found} for {quoted(doc.text)}, so there is nothing to score. "
                f"It must set doc.cats, with 0 for each of its labels {list(labels)} if it has no "
                "answer."
            )
        row = [self._probability(cats.get(label, 0), repr(label), doc) for label in labels]
        # Extra cats may belong to another component. But if this component's own cats fall well
        # short of summing to 1, the extra ones are probably labels that it did not declare.
        more = self.task == "textcat" and len(cats) > len(labels) and sum(row) < 0.95
        if not declared and (more or not cats.keys() >= set(labels)):
            raise ValueError(
                f"{self._name} wrote the cats {quoted(sorted(cats), 200)} for one text and "
                f'{list(labels)} for another. List all of its labels in uq_confidence\'s "labels".'
            )
        return row

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[TextScores]:
        exclusive, declared, scores = self.task == "textcat", bool(self._declared_labels), []
        for batch in by_token_count(docs):
            if not labels:
                labels = self._first_labels = tuple(sorted(map(str, batch[0].cats)))
            probs = np.array([self._row(doc, labels, declared) for doc in batch])
            if exclusive and len(labels) == 1:
                raise ValueError(
                    f"{self._name} has only the label {labels[0]!r}. If that is a yes or a no, set "
                    'uq_confidence\'s "reads" to "multilabel". If it writes only its best label, '
                    'list them all in "labels".'
                )
            probs = as_distributions(probs) if exclusive else probs
            measures = measure(probs[:, None], exclusive=exclusive)
            scores.append(TextScores(batch, labels, exclusive, measures, word_features(batch)))
        return scores
