"""`spacy_uq.compare`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from spacy.language import Language
from spacy.training import Example

from ..core.calibration.request import check_share
from ..core.predictions import Detail
from ..pipeline.calibration.calibrate import refuse_if_reviewed
from ..pipeline.judging.collect import Collector, batches, label_map_of, set_customers, validated
from ..pipeline.sources.protocol import Source, choose_sources
from .differences import Contestant, compared


def paired_sources(
    old: Language, new: Language, component: str | None
) -> list[tuple[Source, Source]]:
    """Pair each source of `new` with the source of `old` that has its name, or else its task."""
    theirs, pairs = list(choose_sources(old).values()), []
    ours = choose_sources(new, component).values()
    for source in ours:
        alike = [each for each in theirs if each.task == source.task]
        named = [each for each in alike if each.filed_under == source.filed_under]
        if len(named or alike) > 1:
            names = [each.filed_under for each in alike]
            raise ValueError(
                f"{source.filed_under} could be compared with any of {names} in the old pipeline. "
                "Give it the name of one of them, or remove the others."
            )
        pairs += [(each, source) for each in named or alike]
    if not pairs:
        tasks = (" and ".join(sorted({each.task for each in side})) for side in (theirs, ours))
        raise ValueError(
            "The two models cannot be compared: the old model's task is {}, and the new one's "
            "{}.".format(*tasks)
        )
    return pairs


def _for_pipeline(nlp: Language, other: Language, example: Example) -> Example:
    """Tokenise an example for `nlp` if `other` had tokenised it. Tokens from the data are kept."""
    text = example.predicted.text
    docs = example.predicted, other.make_doc(text), (own := nlp.make_doc(text))
    given, theirs, ours = ([len(token) for token in doc] for doc in docs)
    return Example(own, example.reference) if given == theirs != ours else example


@dataclass
class Contest:
    """Two components, judged on the same examples."""

    old: Collector
    new: Collector

    @classmethod
    def of(
        cls,
        pipelines: tuple[Language, Language],
        sources: tuple[Source, Source],
        label_map: Mapping[str, str] | None,
    ) -> "Contest":
        def collector(nlp: Language, source: Source) -> Collector:
            calibration = source.calibration.current()
            detail = Detail() if calibration is None else calibration.detail
            return Collector(nlp, source, detail, label_map_of(source, label_map))

        return cls(*map(collector, pipelines, sources))

    def add(self, examples: list[Example]) -> None:
        for side, other in ((self.old, self.new), (self.new, self.old)):
            side.add([_for_pipeline(side.nlp, other.nlp, example) for example in examples])

    def set_customers(self, groups: Iterable[Any] | None) -> None:
        set_customers([self.old, self.new], groups)

    def figures(self, precision: float | None) -> dict[str, Any] | None:
        """Return the figures of the comparison, or None if no example is annotated for the two."""
        contestants = []
        for age, side in (("old", self.old), ("new", self.new)):
            if (evidence := side.evidence()) is None:
                return None
            if evidence.in_data.isdisjoint(evidence.names):
                raise ValueError(
                    f"None of the {age} model's labels {sorted(evidence.names)} is among the "
                    f"data's {sorted(evidence.in_data)}. If only the names differ, pass label_map "
                    "(--label-map)."
                )
            refuse_if_reviewed(side, "They would favour the other model. Use a random sample.")
            source = side.source
            contestants.append(
                Contestant(evidence, source.calibration.current(), source.has_foreign_labels)
            )
        return compared(contestants[0], contestants[1], precision)


def compare(
    old: Language,
    new: Language,
    examples: Iterable[Example],
    *,
    precision: float | None = None,
    label_map: Mapping[str, str] | None = None,
    component: str | None = None,
    groups: Iterable[Any] | None = None,
) -> dict[str, dict[str, Any]]:
    """Compare two pipelines on examples that were drawn at random.

    groups: each example's customer or thread, as in `calibrate`.

    Returns figures under the name of each of `new`'s components. They are the `old` and `new`
    accuracy, or F1 for entities; `low` and `high`, a 95% interval for the new one's gain; and the
    `p_value` of a paired test. `answered` has the share that each could answer at one `precision`,
    by default the promised one. `only_old_right` and `only_new_right` are indices in `examples`.
    Texts that trained either model are left out.
    """
    if precision is not None:
        check_share("precision", precision)
    pairs = paired_sources(old, new, component)
    contests = {pair[1].name: Contest.of((old, new), pair, label_map) for pair in pairs}
    for batch in batches(validated(examples, "spacy_uq.compare")):
        for contest in contests.values():
            contest.add(batch)
    customers = None if groups is None else list(groups)
    for contest in contests.values():
        contest.set_customers(customers)
    figures = {name: found for name, x in contests.items() if (found := x.figures(precision))}
    if not figures:
        raise ValueError(f"None of the examples is annotated for {' or '.join(contests)}.")
    return figures
