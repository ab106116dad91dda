"""The published comparison again: encoders × modes × corpora × seeds."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import wilcoxon
from sklearn.metrics import f1_score

from spacy_uq.stats.metrics import calibration_error, error_auroc

from .epochs import fit, predict, truth_of
from .runs import Workspace, write_whole
from .tables import as_csv, figure, table

CORPORA = ("ag_news", "dbpedia", "yelp_polarity")
ENCODERS = ("cnn", "lstm", "transformer")
SEEDS = (1111, 2222, 3333)
N_SAMPLES = 16
RESULTS = Path("metrics/modes.csv")
MODES: dict[str, dict[str, Any]] = {
    "plain": {"mode": "plain"},
    "cvae": {"mode": "cvae"},
    "aleatoric": {"mode": "aleatoric"},
    "mc": {"mode": "mc"},
}
SCHEDULES: dict[str, dict[str, Any]] = {
    "cvae, β = 0.2": {"model.beta": 0.2, "model.beta_warmup_epochs": 0.0},
    "cvae, β = 1": {"model.beta": 1.0, "model.beta_warmup_epochs": 0.0},
}


class Trial(NamedTuple):
    corpus: str
    encoder: str
    variant: str
    seed: int

    def folder(self, workspace: Workspace) -> Path:
        variant = self.variant.replace(", β = ", "-beta")
        return (
            workspace.models / "comparison" / f"{self.corpus}-{self.encoder}-{variant}-{self.seed}"
        )

    def sample_counts(self) -> tuple[int, ...]:
        return {"plain": (0,), "mc": (N_SAMPLES,)}.get(self.variant, (0, N_SAMPLES))


def trials() -> Iterator[Trial]:
    """Every pair with one seed; on AG News, the CNN's modes and β schedules with three."""
    for corpus in CORPORA:
        for encoder in ENCODERS:
            thorough = (corpus, encoder) == ("ag_news", "cnn")
            for variant in MODES | SCHEDULES if thorough else MODES:
                for seed in SEEDS if thorough else SEEDS[:1]:
                    yield Trial(corpus, encoder, variant, seed)


def run_trial(workspace: Workspace, trial: Trial) -> None:
    folder = trial.folder(workspace)
    if (folder / "notes.json").exists():
        return
    print(f"Training {folder.name}", file=sys.stderr)
    settings = (MODES | SCHEDULES)[trial.variant]
    if trial.corpus == "yelp_polarity":
        settings = settings | {"model.max_length": 450}
    overrides = {f"components.uq_textcat.{key}": value for key, value in settings.items()}
    train, dev, test = (workspace.docs(trial.corpus, s) for s in ("train", "dev", "test"))
    nlp, notes = fit(f"paper/textcat_{trial.encoder}.cfg", overrides, train, dev, trial.seed)
    pipe: Any = nlp.get_pipe("uq_textcat")
    folder.mkdir(parents=True, exist_ok=True)
    nlp.to_disk(folder / "model", exclude=["vocab"])
    for count in trial.sample_counts():
        pipe.n_truncated = 0
        arrays: dict[str, Any] = predict(pipe, test, count)
        np.savez(folder / f"test-{count}.npz", truth=truth_of(test, pipe.labels), **arrays)
    write_whole(folder / "notes.json", json.dumps(notes | {"cut": pipe.n_truncated}))


def train(workspace: Workspace) -> None:
    for trial in trials():
        run_trial(workspace, trial)


def _brier(result: Any) -> NDArray:
    probs = result["probs"]
    return np.square(probs - np.eye(probs.shape[1])[result["truth"]]).sum(axis=1)


def _quality(results: Sequence[Any]) -> list[str]:
    columns = defaultdict(list)
    for result in results:
        guess = result["probs"].argmax(axis=1)
        correct = guess == result["truth"]
        columns["f1"].append(f1_score(result["truth"], guess, average="macro"))
        columns["entropy"].append(result["entropy"].mean())
        columns["ece"].append(calibration_error(result["probs"].max(axis=1), correct))
        columns["brier"].append(_brier(result).mean())
        columns["auroc"].append(error_auroc(result["entropy"], correct))
    return [figure(columns.pop("f1"), 1, 100), *(figure(values, 3) for values in columns.values())]


def signed_rank(brier: NDArray, plain: NDArray) -> str:
    """Which way the per-text Brier scores lean against plain's, and the two-sided p-value."""
    lower, higher = (
        wilcoxon(brier, plain, alternative=side).pvalue for side in ("less", "greater")
    )
    p = min(1, 2 * min(lower, higher))
    return f"{'lower' if lower < higher else 'higher'}, {'< 0.001' if p < 0.001 else f'{p:.3f}'}"


def _rows(workspace: Workspace, group: Sequence[Trial]) -> Iterator[list[object]]:
    def load(variant: str, count: int) -> list[Any]:
        folders = (trial.folder(workspace) for trial in group if trial.variant == variant)
        return [dict(np.load(folder / f"test-{count}.npz")) for folder in folders]

    def mean_brier(results: Sequence[Any]) -> NDArray:
        return np.mean([_brier(result) for result in results], axis=0)

    first_seeds = [trial for trial in group if trial.seed == SEEDS[0]]
    plain = mean_brier(load("plain", 0))
    for trial in first_seeds:
        for count in trial.sample_counts():
            results = load(trial.variant, count)
            test = "–" if trial.variant == "plain" else signed_rank(mean_brier(results), plain)
            yield [*trial[:3], count, *_quality(results), test]


def _extremes(workspace: Workspace) -> str:
    trial = Trial("yelp_polarity", "cnn", "aleatoric", SEEDS[0])
    aleatoric = np.load(trial.folder(workspace) / f"test-{N_SAMPLES}.npz")["aleatoric"]
    docs, order = workspace.docs(trial.corpus, "test"), np.argsort(-aleatoric)
    rows = [
        [figure(aleatoric[i], 3), f"`{docs[i].text[:300].replace('`', chr(39))}`"]
        for i in (*order[:5], *order[-5:])
    ]
    return table(["Aleatoric", "Yelp review (highest five, lowest five)"], rows)


def _training_notes(workspace: Workspace, groups: Sequence[Sequence[Trial]]) -> str:
    rows = []
    for trial in (trial for group in groups for trial in group):
        if trial.variant.startswith("cvae") and trial.seed == SEEDS[0]:
            notes = json.loads((trial.folder(workspace) / "notes.json").read_text())
            rows.append([*trial[:3], notes["epoch"], figure(notes["kl"], 3), notes["cut"]])
    return table(["Corpus", "Encoder", "Mode", "Best epoch", "KL then", "Test texts cut"], rows)


def report(workspace: Workspace) -> str:
    groups = defaultdict(list)
    for trial in trials():
        groups[trial.corpus, trial.encoder].append(trial)
    header = ["Corpus", "Encoder", "Mode", "Samples", "Macro-F1", "Entropy", "ECE", "Brier"]
    header += ["Error AUROC", "Brier against plain, p"]
    rows = [row for group in groups.values() for row in _rows(workspace, group)]
    notes = _training_notes(workspace, list(groups.values()))
    write_whole(RESULTS, as_csv(header, rows))
    return "\n".join([f"The scores are in {RESULTS}.\n", notes, _extremes(workspace)])
