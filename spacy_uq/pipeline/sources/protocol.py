"""What a component provides so that it can be calibrated, evaluated and reviewed."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeGuard

from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc

from ...core.predictions import KINDS, Detail, Predictions, Task
from ...core.promises import REDACT
from .validity.calibration_slot import CalibrationSlot
from .validity.fingerprint import Fingerprint, Host


class Scores(Protocol):
    """What a model has worked out for a batch of Docs, none of them empty."""

    @property
    def docs(self) -> list[Doc]: ...

    def predictions(self, detail: Detail) -> Predictions: ...

    def profile(self) -> dict[str, NDArray]:
        """Named values, one for each Doc, in which `check_drift` looks for change."""

    def doubt_and_features(self) -> tuple[NDArray, NDArray]:
        """For each Doc, how much a label would teach, and a vector that like Docs have alike."""


class Source(Protocol):
    name: str
    host: Host
    calibration: CalibrationSlot

    @property
    def filed_under(self) -> str:
        """Its key in `._.uq`."""

    @property
    def task(self) -> Task: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def span_group(self) -> str | None:
        """The key in `doc.spans` of its spans, which may overlap. None if they are `doc.ents`."""

    @property
    def has_foreign_labels(self) -> bool:
        """Whether it was made elsewhere, and may know labels that a user's data never marks."""

    def fingerprint(self) -> Fingerprint:
        """Of whatever produces its scores. It is asked for at every batch, so it must be quick."""

    def trained_on(self, texts: Sequence[str]) -> NDArray:
        """Which of the texts it is known to have been trained on."""

    def predict(self, docs: Iterable[Doc]) -> Sequence[Scores]:
        """For the Docs that are not empty, in order. Earlier components have seen them."""


def is_source(pipe: object) -> TypeGuard[Source]:
    return isinstance(getattr(pipe, "calibration", None), CalibrationSlot)


def sources_of(nlp: Language) -> dict[str, Source]:
    """By the name of the component."""
    pipes: list[tuple[str, object]] = list(nlp.pipeline)
    return {name: pipe for name, pipe in pipes if is_source(pipe)}


def choose_sources(nlp: Language, names: str | Iterable[str] | None = None) -> dict[str, Source]:
    """All, or those named. A source also answers to the name that its records are filed under."""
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
    """The key in `._.uq` of the source that answers to that name."""
    (source,) = choose_sources(nlp, component).values()
    return source.filed_under


def routes(nlp: Language, source: Source) -> bool:
    """Whether `doc._.abstain` is its own: the last classifier's, or else the last source's."""
    latest = reversed(sources_of(nlp).values())
    return source is min(latest, key=lambda each: KINDS[each.task].pooled)


def redacts(nlp: Language) -> bool:
    """Whether it has made a promise to redact, even one that has since been withdrawn."""
    pipes: list[object] = [pipe for _, pipe in nlp.components]  # disabled ones too
    return any(is_source(each) and each.calibration.has_promised(REDACT) for each in pipes)
