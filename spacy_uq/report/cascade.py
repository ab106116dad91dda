"""A cascade's figures, in words and as charts: quality against the strong model's share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..cascades.routing import RoutingSummary, speed_in_words
from ..core.words import share
from .wording import percent


def _chart(points: Sequence[Sequence[float]], measure: str, figures: Mapping) -> dict[str, Any]:
    lowest = min(quality for _, quality in points)
    return {
        "points": points,
        "measure": measure,
        "across": f"{figures['unit']} sent on",
        "floor": max(min(float(np.floor(lowest * 20 - 1e-9)) / 20, 0.95), 0.0),
        "widest": max(float(np.ceil(points[-1][0] * 20 - 1e-9)) / 20, 0.05),
        "chosen": min(points, key=lambda point: abs(point[0] - figures["sent"])),
    }


def sentences(figures: Mapping[str, Any]) -> list[str]:
    """Describe how a cascade did on labelled texts."""
    by_f1 = figures["unit"] == "words"
    (_, alone), (_, chained) = figures["curve"][0], figures["curve"][-1]
    lines = [
        f"{percent(figures['sent'])} of the {figures['unit']} were sent on to the strong model, "
        f"which took {'F1' if by_f1 else 'accuracy'} from {percent(alone)} to {percent(chained)}.",
        f"{speed_in_words(figures)}.",
    ]
    if figures["failed"]:
        lines.append(
            f"The strong model failed on {figures['failed']:,} "
            f"{'sentences' if by_f1 else 'texts'}. Those kept the fast model's answer and "
            "abstained, so no promise covers them."
        )
    if figures["agreement"] is not None:
        lines.append(
            f"The promise of {share(figures['agreement'])} agreement is not measured here, as the "
            "strong model would have to read every text. To check it, run `predict` on a random "
            "sample with the cascade and with the strong model, and compare the two."
        )
    return lines


def fitted_part(summary: RoutingSummary) -> dict[str, Any]:
    measure = "agreement, by F1" if summary["unit"] == "words" else "agreement"
    return {"lines": list(summary.lines()), **_chart(summary["curve"], measure, summary)}


def evaluated_part(figures: Mapping[str, Any]) -> dict[str, Any]:
    measure = "F1" if figures["unit"] == "words" else "accuracy"
    return {"lines": sentences(figures), **_chart(figures["curve"], measure, figures)}
