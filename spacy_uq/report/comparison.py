"""A comparison of two models, in words."""

from collections.abc import Iterator

from .status import excerpt
from .wording import Figures, percent

_SIGNIFICANT, _QUOTED = 0.05, 5


def verdict(figures: Figures) -> str:
    gain, low, high = (
        100 * x for x in (figures["new"] - figures["old"], figures["low"], figures["high"])
    )
    said = "These texts cannot tell the two apart."
    if figures["p_value"] < _SIGNIFICANT:
        said = f"The {'new' if gain > 0 else 'old'} model is better."
    return (
        f"{said} The new model's score minus the old one's is {gain:+.1f} points (95% interval "
        f"{low:+.1f} to {high:+.1f}; p = {figures['p_value']:.2g}, from {figures['texts']:,} "
        "texts)."
    )


def table(figures: Figures) -> list[list[str]]:
    answered, sides = figures["answered"], ("old", "new")
    return [
        ["", "Old", "New"],
        ["F1" if figures["measure"] == "f1" else "Accuracy", *(percent(figures[x]) for x in sides)],
        [
            f"Answered at {percent(answered['precision'])} precision, at best",
            *(percent(answered[x]) for x in sides),
        ],
        ["Words a second", *(f"{figures['words_a_second'][x]:,.0f}" for x in sides)],
        [
            "Texts that only this model gets right",
            *(f"{len(figures[f'only_{x}_right']):,}" for x in sides),
        ],
    ]


def differences(figures: Figures) -> Iterator[str]:
    for side in ("new", "old"):
        if rows := figures[f"only_{side}_right"]:
            more = f" (the first {_QUOTED}; --json has all)" if len(rows) > _QUOTED else ""
            quotes = (f"  {row['place']}: {excerpt(row['text'])}" for row in rows[:_QUOTED])
            yield "\n".join([f"Only the {side} model is right on{more}:", *quotes])
