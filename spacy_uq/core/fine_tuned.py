"""The predictions of a fine-tuned transformer, which get a calibrator of their own."""

from dataclasses import dataclass

from .predictions import TextPredictions


@dataclass(frozen=True, kw_only=True, eq=False)
class FineTunedPredictions(TextPredictions):
    """Predictions whose logits level off near certainty, where small gaps mean more."""
