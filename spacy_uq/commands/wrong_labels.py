"""The labelled rows whose labels are probably wrong."""

from collections.abc import Iterator, Mapping

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..data.dataset import Dataset
from ..data.review_file import Item
from ..data.rows import Row
from ..pipeline.extensions import token_table
from ..pipeline.extensions.attributes import record_of
from ..pipeline.judging.outcomes import entity_outcomes, tag_outcomes
from .pipelines import Scorer, progress


class _Judge:
    """A score is how sure the model is of what it says against the label, from 0 to 1."""

    def __init__(self, scorer: Scorer, data: Dataset, names: Mapping[str, str]) -> None:
        self.component, self.labels, self.names = scorer.filed_under, scorer.pipe.labels, names
        self.in_data = set(data.labels)
        self.known = sorted(set(scorer.labels_in_data(names)))

    def _probs(self, doc: Doc) -> dict[str, float]:
        probs = dict.fromkeys(self.known, 0.0)
        for label in self.labels:
            probs[self.names.get(label, label)] += doc.cats[label]
        return probs

    def textcat(self, row: Row, example: Example) -> Item | None:
        probs, given = self._probs(example.predicted), (row.labels or [""])[0]
        best = max(probs, key=probs.__getitem__)
        if best == given:
            return None
        return Item(row, probs[best] / (probs[best] + probs.get(given, 0)), best)

    def textcat_multilabel(self, row: Row, example: Example) -> Item | None:
        probs, cats = self._probs(example.predicted), example.reference.cats
        against = {x: abs(cats[x] - min(p, 1)) for x, p in probs.items() if x in cats}
        against |= {label: 1.0 for label in row.labels or () if label not in probs}
        if (score := max(against.values(), default=0)) <= 0.5:
            return None
        return Item(row, score, [x for x in cats if bool(cats[x]) != (against.get(x, 0) > 0.5)])

    def ner(self, row: Row, example: Example) -> Item | None:
        doc = example.predicted
        named = [(ent, self.names.get(ent.label_, ent.label_)) for ent in doc.ents]
        scored = [
            (e, name) for e, name in named if name in self.in_data and record_of(e, self.component)
        ]
        found = [(ent.start_char, ent.end_char, name) for ent, name in scored]
        starts = {ent.start for ent, _ in scored}
        scores = [
            outcome.confidence
            for outcome in entity_outcomes([example], self.component, self.names)
            if not outcome.correct and outcome.item.start in starts  # type: ignore[union-attr]
        ]
        for start, end, label in row.entities or ():
            tokens = doc.char_span(start, end, alignment_mode="expand") or ()
            if label in self.known and not any(token.ent_type for token in tokens):
                records = (token_table.read(token).get(self.component, {}) for token in tokens)
                # Models miss real entities far more often than they invent them.
                scores.append(min(record.get("confidence") or 0 for record in records) / 2)
        return Item.of_entities(row, max(scores), found) if scores else None

    def tagger(self, row: Row, example: Example) -> Item | None:
        outcomes = tag_outcomes([example], self.component, self.labels, self.names)
        wrong = sorted((o for o in outcomes if not o.correct), key=lambda o: -o.confidence)
        if not wrong:
            return None
        changes = [f"{o.item.text}/{self.names.get(o.item.tag_, o.item.tag_)}" for o in wrong]  # type: ignore[union-attr]
        return Item(row, wrong[0].confidence, changes)


def suspects(
    nlp: Language, scorer: Scorer, data: Dataset, names: Mapping[str, str]
) -> Iterator[Item]:
    """Each row that the model disagrees with."""
    judge = getattr(_Judge(scorer, data, names), data.task)
    docs = progress(nlp.pipe(row.text for row in data.rows), "Scoring", len(data.rows))
    for row, doc, reference in zip(data.rows, docs, data.references(nlp), strict=True):
        if item := judge(row, Example(doc, reference)):
            yield item
