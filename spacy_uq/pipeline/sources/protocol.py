"""What a component provides so that it can be calibrated, evaluated and reviewed."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeGuard

from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc

from ...core.calibration.drift import DriftBaseline
from ...core.calibration.fitted import Calibration
from ...core.predictions import KINDS, Detail, Predictions, Task
from ...core.promises import REDACT
from .validity.calibration_slot import CalibrationSlot
from .validity.fingerprint import Fingerprint
from .validity.host import Host

Purpose = Literal["calibration", "repair", "evaluation"]  # What evidence is collected for.


class EndedPromise(NamedTuple):
    name: str
    level: float
    reason: str


class Scores(Protocol):
    """What a model has computed for a batch of Docs, none of which is empty."""

    @property
    def docs(self) -> list[Doc]: ...

    def predictions(self, detail: Detail) -> Predictions: ...

    def profile(self) -> dict[str, NDArray]:
        """Return named statistics, with a value for each Doc, that `check_drift` compares."""

    def doubt_and_features(self) -> tuple[NDArray, NDArray]:
        """Return the model's doubt about each Doc, and vectors that are close for similar Docs."""


class Source(Protocol):
    """A component that turns Docs into typed predictions, and can hold a calibration for them."""

    name: str
    host: Host
    calibration: CalibrationSlot

    @property
    def filed_under(self) -> str:
        """The key in `._.uq` under which this source stores its records."""

    @property
    def task(self) -> Task: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def span_group(self) -> str | None:
        """The key in `doc.spans` of the source's spans, or None if they are in `doc.ents`."""

    @property
    def has_foreign_labels(self) -> bool:
        """Whether the model was trained elsewhere, and may have labels that the data never uses."""

    def fingerprint(self) -> Fingerprint:
        """Identify the weights and settings behind the scores. This is called for every batch."""

    def trained_on(self, texts: Sequence[str]) -> NDArray:
        """Mark the texts that the model is known to have been trained on."""

    def predict(self, docs: Iterable[Doc]) -> Sequence[Scores]:
        """Score the Docs that are not empty, in order. Earlier components have run on them."""

    def collector_class(self, purpose: Purpose) -> type[Any]:
        """Return the `Collector`, or the subclass of it, that gathers this source's evidence."""

    def drift_baseline(self) -> DriftBaseline | None:
        """Return what `check_drift` compares new texts with, or None if there is nothing."""

    def drift_profiles(self, docs: Iterable[Doc]) -> list[dict[str, NDArray]]:
        """Measure the baseline's signals on these Docs, in batches. There must be a baseline."""

    def promises_ended_by(self, calibration: Calibration) -> Sequence[EndedPromise]:
        """List the promises, made outside any calibration, that installing this one would end."""


def is_source(pipe: object) -> TypeGuard[Source]:
    return isinstance(getattr(pipe, "calibration", None), CalibrationSlot)


def sources_of(nlp: Language) -> dict[str, Source]:
    """Find the pipeline's enabled sources, by the name of their component."""
    pipes: list[tuple[str, object]] = list(nlp.pipeline)
    return {name: pipe for name, pipe in pipes if is_source(pipe)}


def choose_sources(nlp: Language, names: str | Iterable[str] | None = None) -> dict[str, Source]:
    """Find the named sources, or all of them. A name is a component's, or its key in `._.uq`."""
    sources = sources_of(nlp)
    if not sources:
        raise ValueError(
            f"None of {nlp.pipe_names} is a spacy-uq component. To score one of them, first "
            'call nlp.add_pipe("uq_confidence", config={"component": its name}).'
        )
    if names is None:
        return sources
    aliases = {source.filed_under: name for name, source in sources.items()}
    chosen = [aliases.get(name, name) for name in ([names] if isinstance(names, str) else names)]
    if not chosen or not set(chosen) <= sources.keys():
        raise ValueError(f"components must name some of {list(aliases)}: got {chosen}.")
    return {name: sources[name] for name in chosen}


def filed_under(nlp: Language, component: str) -> str:
    """Find the key in `._.uq` of the source with that name."""
    (source,) = choose_sources(nlp, component).values()
    return source.filed_under


def routes(nlp: Language, source: Source) -> bool:
    """Tell whether this source decides `doc._.abstain`.

    The last classifier decides it. If there is no classifier, the last source does.
    """
    latest = reversed(sources_of(nlp).values())
    return source is min(latest, key=lambda each: KINDS[each.task].pooled)


def redacts(nlp: Language) -> bool:
    """Tell whether the pipeline has promised to redact, even if that promise was withdrawn."""
    pipes: list[object] = [pipe for _, pipe in nlp.components]  # This includes disabled components.
    return any(is_source(each) and each.calibration.has_promised(REDACT) for each in pipes)
