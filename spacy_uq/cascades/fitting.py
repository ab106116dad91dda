"""`spacy_uq.cascade`: joining two pipelines, and fitting what is sent from one to the other."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

from numpy.typing import NDArray
from spacy.cli.package import get_third_party_dependencies
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ..core.calibration.drift import DriftBaseline
from ..core.calibration.fitting import MIN_PREDICTIONS
from ..core.copies import Outline, groups_of_outlines
from ..core.evidence import Docs, customer_numbers
from ..core.promises.refusal import CalibrationError
from ..core.rows import joined
from ..core.words import noun
from ..pipeline.sources.protocol import Source, sources_of
from ..pipeline.sources.upstream import run_before
from ..pipeline.storage.loading import ModelLike, open_pipeline
from .component import Cascade, FittedCascade
from .factory import NAME
from .routing import SEND_ALL, Comparison, RoutingRequest, fit_routing
from .stages import FastStage
from .strong_stage import StrongStage

_TEXTS_A_BATCH = 64
_TEXTS_IN_USE = 2048  # Large, so that the texts sent on still fill the strong model's batches.


def cascade(
    fast: ModelLike,
    strong: ModelLike,
    texts: Iterable[str | Doc],
    *,
    agreement: float | None = None,
    budget: float | None = None,
    risk: float = 0.1,
    label_map: Mapping[str, str] | None = None,
    component: str | None = None,
    groups: Iterable[Any] | None = None,
) -> Language:
    """One pipeline in which `fast` drafts, and `strong` is asked where the draft is unsure.

    texts: unlabelled, like those to come, and new to both models. Each model reads them once.
    agreement: how often the result gives the strong model's answer; for entities, by F1, and
        with the strong model reading one sentence at a time. The default is 0.98.
    budget: in place of that, the share of texts, or for entities of words, to send on.
    risk: the chance that the promise of agreement may fail.
    label_map: what the fast model calls the strong one's labels, such as {"PERSON": "PER"}.
    component: which one, in a pipeline with several.
    groups: each text's customer or thread, as in `calibrate`.

    The two pipelines are used and not copied. `nlp.get_pipe("uq_cascade").summary` has the figures.
    Raises CalibrationError if the texts cannot support the promise.
    """
    request = RoutingRequest.of(agreement, budget, risk)
    if isinstance(texts, str | Doc):
        raise TypeError("cascade takes many texts, not one.")
    customers = None
    if groups is not None:
        texts, customers = list(texts), customer_numbers(groups)
        if len(customers) != len(texts):
            raise ValueError(f"groups has {len(customers)} items, for {len(texts)} texts.")
        customers = customers[[bool(str(text).strip()) for text in texts]]
    nlp = join(open_pipeline(fast), open_pipeline(strong), label_map or {}, component)
    fit(nlp, texts, request, customers)
    return nlp


def cascade_in(nlp: Language) -> Cascade:
    return nlp.get_pipe(NAME)  # type: ignore[return-value]


def candidates(nlp: Language, component: str | None) -> dict[str, Source]:
    """Find the pipeline's classifiers and recognisers, or only `component` if it has that one."""
    sources = {name: x for name, x in sources_of(nlp).items() if x.task != "tagger"}
    return {name: x for name, x in sources.items() if component in (name, x.filed_under)} or sources


def _pair(fast: Language, strong: Language, component: str | None) -> tuple[str, str]:
    first, second = candidates(fast, component), candidates(strong, component)
    pairs = [(a, b) for a in first for b in second if first[a].task == second[b].task]
    if len(pairs) != 1:
        ours, theirs = (
            {x.filed_under: x.task for x in sources_of(nlp).values()} for nlp in (fast, strong)
        )
        remedy = " Choose one with component (--component)." if pairs else ""
        raise ValueError(
            "A cascade joins two classifiers of one kind, or two entity recognisers. The fast "
            f"pipeline has {ours}, and the strong one {theirs}.{remedy}"
        )
    if isinstance(first[pairs[0][0]], Cascade):
        raise ValueError("The fast model cannot be a cascade. Join the two stronger ones first.")
    return pairs[0]


def _joined_labels(fast: Source, strong: StrongStage, label_map: Mapping[str, str]) -> list[str]:
    """Work out the cascade's labels, and warn of any that only one model has.

    Either model may have no labels yet: a user's own recogniser shows them as it predicts.
    """
    ours, theirs = list(fast.labels), list(strong.labels)
    sides = ("strong", label_map.keys(), theirs), ("fast", label_map.values(), ours)
    for side, named, labels in sides:
        if labels and (unknown := sorted(set(named).difference(labels))):
            raise ValueError(
                f"The label map has {unknown}, which are not among the {side} model's labels "
                f"{sorted(labels)}. In each pair of label_map (--label-map), give the strong "
                "model's label first, and then the fast model's."
            )
    names = list(dict.fromkeys(label_map.get(label, label) for label in theirs))
    if not (ours and theirs):
        return list(dict.fromkeys([*ours, *names, *label_map.values()]))
    if set(names).isdisjoint(ours):
        raise ValueError(
            f"None of the strong model's labels {sorted(theirs)} is among the fast model's "
            f"{sorted(ours)}. Pass label_map (--label-map), which gives the fast model's name for "
            "each of the strong model's labels."
        )
    more = [name for name in names if name not in ours]
    remarks = []
    if more:
        fate = "are left out" if fast.task == "ner" else "are given only to texts that are sent on"
        remarks.append(f"The strong model's {more} {fate}, as the fast model lacks them.")
    if lacking := [label for label in ours if label not in names]:
        remarks.append(f"The strong model never gives the fast model's {lacking}.")
    if remarks:
        warnings.warn(
            f"{' '.join(remarks)} If only the names differ, pass label_map.", stacklevel=4
        )
    return ours if fast.task == "ner" else ours + more


def _host_for(fast: Language, strong: Language) -> Language:
    """Make an empty pipeline with the fast one's vocab and tokenizer."""
    settings = fast.config.interpolate()["nlp"]
    kept = {key: settings[key] for key in ("lang", "tokenizer", "vectors")}
    kept["batch_size"] = max(settings["batch_size"], _TEXTS_IN_USE)
    nlp = type(fast).from_config({"nlp": kept}, vocab=fast.vocab)
    nlp.tokenizer, nlp.max_length = fast.tokenizer, fast.max_length
    # `spacy package` looks for requirements in the config, which does not show the two inside.
    needs = (
        [*each.meta.get("requirements", ()), *get_third_party_dependencies(each.config)]
        for each in (fast, strong)
    )
    nlp.meta["requirements"] = sorted(set(chain(*needs)))
    return nlp


def _warn_of_lost_promises(source: Source, whose: str) -> None:
    if (calibration := source.calibration.current()) and calibration.promises:
        warnings.warn(
            f"What the {whose} model promises of {' and '.join(map(noun, calibration.promises))} "
            "does not carry over, so the cascade will not abstain where that model did. To promise "
            "it again, calibrate the cascade on labelled texts.",
            stacklevel=4,
        )


def join(
    fast: Language, strong: Language, label_map: Mapping[str, str], component: str | None
) -> Language:
    """Make a pipeline with a cascade of the two. It must be passed to `fit` before use."""
    names = _pair(fast, strong, component)
    first, second = FastStage(fast, names[0]), StrongStage(strong, names[1], None)
    labels = _joined_labels(first.source, second, label_map)
    second.known = sorted({*second.labels, *label_map, *labels})
    if unused := [name for name in second.after if name not in sources_of(strong)]:
        warnings.warn(
            f"The strong pipeline's {unused} come after {second.component}, and are not run.",
            stacklevel=3,
        )
    _warn_of_lost_promises(first.source, "fast")
    _warn_of_lost_promises(second.source, "strong")
    nlp = _host_for(fast, strong)
    nlp.add_pipe(NAME)
    cascade_in(nlp).hold(first, second, labels, label_map)
    return nlp


def _docs_of(nlp: Language, texts: Iterable[str | Doc]) -> Iterator[list[Doc]]:
    """Yield batches of the texts that are not blank, as Docs that the cascade would receive."""
    for batch in minibatch(texts, _TEXTS_A_BATCH):
        with cascade_in(nlp).fast.stopwatch.running():
            docs = [x if isinstance(x, Doc) else nlp.make_doc(x) for x in batch]
        yield run_before(nlp, NAME, (doc for doc in docs if doc.text.strip()))


def _once_enough_are_new(pipe: Cascade, batches: Iterator[list[Doc]]) -> Iterator[list[Doc]]:
    """Pass the batches on, but refuse too few new texts before the strong model is paid for any."""
    held, new, seen = [], 0, 0
    for docs in batches:
        held.append(docs)
        known = int(pipe.trained_on([doc.text for doc in docs]).sum())
        new, seen = new + len(docs) - known, seen + known
        if new >= MIN_PREDICTIONS:
            return chain(held, batches)
    others = f" The models were trained on {seen:,} more." if seen else ""
    raise CalibrationError(
        f"A cascade needs at least {MIN_PREDICTIONS} texts that are new to both models, and "
        f"there are {new}.{others}"
    )


def compare(nlp: Language, texts: Iterable[str | Doc]) -> Comparison:
    """Run both models on every text. The result's `docs` hold the drafts' drift profile."""
    pipe, parts = cascade_in(nlp), []
    outlines: list[Outline] = []
    for docs in _once_enough_are_new(pipe, _docs_of(nlp, texts)):
        for each in pipe.consult(docs, SEND_ALL):
            read = [doc.text for doc in each.draft.docs]
            outlines += map(Outline.of, read)
            about = replace(
                Docs.distinct(len(read)),
                trained_on=pipe.trained_on(read),
                profile=each.draft.profile(),
            )
            parts.append(each.comparison(about))
    whole = joined(parts, [0, *accumulate(len(part.docs) for part in parts[:-1])])
    return replace(whole, docs=replace(whole.docs, group=groups_of_outlines(outlines)))


def fit(
    nlp: Language,
    texts: Iterable[str | Doc],
    request: RoutingRequest,
    customers: NDArray | None = None,
) -> None:
    """Fit what the cascade sends on. `customers` has a number for each text that is not blank."""
    pipe, comparison = cascade_in(nlp), compare(nlp, texts)
    if customers is not None:
        comparison = replace(comparison, docs=replace(comparison.docs, customer=customers))
    profile = comparison.without_training_texts.docs.profile
    if (failed := comparison.units.failed.sum()) > comparison.units.answered.sum():
        raise CalibrationError(
            f"The strong model failed on {failed:,} of {len(comparison.units):,} calls, which is "
            f"too many to fit a cascade. The first failure was: {pipe.strong.first_failure}."
        )
    routing = fit_routing(comparison, request)
    if request.agreement is not None and routing.figures["sent"] > 0.9:
        warnings.warn(
            f"agreement={request.agreement} sends {routing.figures['sent']:.0%} of the "
            f"{routing.figures['unit']} on to the strong model, so the cascade saves little. A "
            "lower level, more texts or a better fast model would help.",
            stacklevel=3,
        )
    speeds = {"fast": pipe.fast.words_a_second, "strong": pipe.strong.words_a_second}
    figures = {**routing.figures, "words_a_second": speeds}
    routing = replace(routing, figures=figures)
    pipe.fitted = FittedCascade(routing, pipe.calibration.fingerprint(), DriftBaseline.of(profile))
    pipe.failures.clear()
