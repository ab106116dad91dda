"""What a calibration reports back."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..promises import PROMISES
from ..promises.protocol import Level
from ..words import noun, share

# A remark is printed if the summary has a non-zero value under its key.
_REMARKS = {
    "trained_on": "Left out {trained_on:,} of the examples for having trained the model. Such "
    "texts may recur in use, so a promise must also hold with them.",
    "copies": "Copies and near-copies make up {copies:,} of the examples, and add no evidence for "
    "a promise.",
    "groups": "The examples come from {groups:,} customers or threads. A promise allows for "
    "mistakes that cluster in some of them.",
    "skipped": "Skipped {skipped:,} of the examples for being empty or not annotated.",
}
_OF_LABELS = {
    "unjudged": "{unjudged:,} {unit} were not judged: the data never uses their label, or its "
    "annotation is missing or misaligned there.",
    "sent": "The cascade sent {sent:.1%} on to the strong model. Where both models answer, the "
    "strong one has {strong_weight:.0%} of the weight.",
    "failed": "The strong model failed {failed:,} times. The fast model's answers are kept there, "
    "and no promise covers them.",
    "uncalibrated_labels": "The model's labels {uncalibrated_labels} are not in the data, so they "
    "stay uncalibrated.",
    "unknown_labels": "The model cannot predict the data's {unknown_labels}. If it has other names "
    "for those labels, pass label_map (--label-map).",
    "unknown_entities": "The {unknown_entities:,} true entities with those labels can never be "
    "among the model's entities or candidates.",
}


def _promise(name: str, level: Level) -> str:
    if isinstance(level, Mapping):
        return f"a promise of {noun(name)} by label"
    return f"a promise of {level} {noun(name)}"


class Summary(dict[str, Any]):
    """A dict of plain values that prints as sentences. docs/commands.md explains the keys."""

    def refusals(self) -> Iterator[str]:
        for name, refusal in self.get("refused", {}).items():
            asked = _promise(name, refusal["asked"])
            why = " ".join([refusal["why"], *self._cautions()])
            yield f"Refused: the data cannot support {asked}. {why}"

    def _cautions(self) -> Iterator[str]:
        """Say what makes a promise harder to get from these examples."""
        if lower := self.get("risk_of_each_look"):
            yield (
                "The labeller could watch the promise grow, and might have stopped on a lucky run. "
                f"So the promise is tested at a risk of {lower:.3g}, which keeps its true risk "
                f"under {self['risk']}."
            )
        if period := self.get("period"):
            yield (
                f"The {period['end']} {period['share']:.0%} of the examples differ from the rest: "
                f"{period['accuracy']:.0%} are right there, and {period['other_accuracy']:.0%} "
                "elsewhere. The texts to come may be like them, so a promise must also hold on "
                "that part alone."
            )

    def label_mismatch(self) -> Iterator[str]:
        """Yield a hint if a refusal may be due to labels that the data names differently."""
        matters = any(PROMISES[name].needs_shared_labels for name in self["refused"])
        if matters and self.get("unknown_labels"):
            yield _OF_LABELS["unknown_labels"].format_map(self)

    def lines(self) -> Iterator[str]:
        judged = (
            ": {predictions:,} {unit} were judged, {accuracy:.1%} of them right. The gap between "
            "confidence and being right (calibration error) went from {ece_before:.3f} to {ece:.3f}"
        )
        opening = "Calibrated on {examples:,} examples"
        if self["predictions"]:
            opening += judged
        yield f"{opening.format_map(self)}."
        if "repair" in self:
            yield self["repair"]
        learns_labels = not all(PROMISES[name].needs_shared_labels for name in self["promises"])
        remarks = _REMARKS if learns_labels else _REMARKS | _OF_LABELS
        yield from (text.format_map(self) for key, text in remarks.items() if self.get(key))
        if not self.get("refused"):
            yield from self._cautions()
        if (level := self.get("max_novelty") or 1) < 1:
            known = "its first calibration's texts" if "repair" in self else "these examples"
            yield f"The model abstains on any text that is stranger than {share(level)} of {known}."
        if rate := self.get("audit"):
            yield (
                f"The model marks {share(rate)} of the texts that it answers for audit, so that "
                f"a person checks them. The calibration's id is {self['calibration']}."
            )
        for name in self["promises"]:
            yield f"Made: {_promise(name, self[name])}. {PROMISES[name].describe(self)}"
        yield from self.refusals()
        for name, level in self.get("lost_promises", {}).items():
            why = "as the new calibration changes the answers"
            if name in PROMISES:
                why = "which was not asked for again"
            yield f"Ended: {_promise(name, level)}, {why}."
        if made := " and ".join(map(noun, self["promises"])):
            like = "the traffic behind these rows" if "repair" in self else "these examples"
            yield f"What is promised of {made} holds only for text like {like}."

    def __repr__(self) -> str:
        return "\n".join(self.lines()) if "examples" in self else super().__repr__()
