"""The steps that promises with a `risk` share: enough evidence, a threshold, or a refusal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...stats.guarantees import needed_for_promise
from ...stats.rates import Rates, Sampling
from .protocol import Trial
from .refusal import Refusal, shortage

Search = Callable[[Sequence[Rates], float, float, float], float | None]


@dataclass(frozen=True)
class RateAtRisk:
    """A rate that is to be shown to reach a level, at some threshold."""

    name: str
    unit: str  # what it is a share of
    search: Search  # from `stats.guarantees`
    rates: Sequence[Rates]
    sampling: Sampling

    def threshold(self, level: float, risk: float, trial: Trial, best_seen: str) -> float:
        """Return a threshold that keeps `level`, or raise Refusal.

        `best_seen` describes how the model did. The refusal quotes it if there were enough rows.
        """
        n_docs, min_docs = self.sampling.n_groups, trial.fewest_docs * self.sampling.pooled

        def find(level: float, growth: float) -> float | None:
            enough = n_docs * growth >= max(min_docs, 1)
            errors_removed = 1 - growth**-trial.learning
            rates = [r._replace(rate=r.rate + (1 - r.rate) * errors_removed) for r in self.rates]
            return self.search(rates, level, risk, growth) if enough else None

        if (threshold := find(level, 1)) is not None:
            return threshold
        asked = f"{self.name}={level} at risk={risk:.3g}"
        size, needed = min(r.size[-1] for r in self.rates), needed_for_promise(level, risk)
        has_copies = len(set(self.sampling.doc.tolist())) > n_docs
        copies = " Copies of a text count once." if has_copies else ""
        if round(size) < needed:
            cause = shortage(round(size), needed, self.unit, asked) + copies
        elif n_docs < min_docs:
            cause = shortage(n_docs, min_docs, f"Docs with {self.unit}", asked) + copies
        else:
            cause = f"No threshold can be shown to keep {asked}: {best_seen}.{copies}"
        if not n_docs:  # With no rows at all, nothing shows what more labels would do.
            raise Refusal(cause, None, None, is_complete=True)
        refusal = Refusal.after_search(
            cause, level, trial.n_labelled, lambda *at: find(*at) is not None
        )
        raise replace(refusal, counts_on_learning=trial.learning > 0)
