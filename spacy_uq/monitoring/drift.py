"""`spacy_uq.check_drift`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from ..core.calibration.drift import MIN_TEXTS
from ..core.calibration.request import check_share
from ..core.promises.refusal import require
from ..pipeline.judging.collect import batches
from ..pipeline.sources.protocol import sources_of
from ..pipeline.sources.upstream import run_before


def check_drift(
    nlp: Language, texts: Iterable[str | Doc], *, alpha: float = 0.01
) -> dict[str, dict[str, Any]]:
    """Test unlabelled `texts` against each calibrated component's calibration data.

    Returns `drifted`, `p_value` and the `signal` that moved most, by component name. Texts like
    the calibration data are called drifted with probability `alpha` at most.
    """
    check_share("alpha", alpha)
    if isinstance(texts, str | Doc):
        raise TypeError("check_drift takes many texts, not one.")
    sources = sources_of(nlp)
    baselines = {name: found for name in sources if (found := sources[name].drift_baseline())}
    if not baselines:
        raise ValueError("No component of this pipeline is calibrated: call spacy_uq.calibrate.")
    docs = (text if isinstance(text, Doc) else nlp.make_doc(text) for text in texts)
    profiles: dict[str, list[dict]] = {name: [] for name in baselines}
    count = 0
    for batch in batches(filter(len, docs)):
        count += len(batch)
        for name in baselines:
            profiles[name] += sources[name].drift_profiles(run_before(nlp, name, batch))
    require(count, MIN_TEXTS, "non-empty texts", "check_drift")
    return {
        name: baselines[name].test(
            {signal: np.concatenate([part[signal] for part in parts]) for signal in parts[0]}, alpha
        )
        for name, parts in profiles.items()
    }
