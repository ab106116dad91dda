"""One pipeline on many Ray actors, for a stream of texts that keeps its order."""

import importlib.util
import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.metadata import entry_points
from typing import Any, TypeVar

import spacy
import torch
from spacy.language import Language
from thinc.api import Config

from ..core.quoting import DATA_IS_SECRET
from ..files.secrecy import keeping_data_secret
from ..pipeline.annotation.export import results
from ..pipeline.sources.inner import inner_pipelines_of
from ..pipeline.sources.validity.reads_and_writes import module_of
from ..pipeline.storage.loading import use_device

Batch = TypeVar("Batch")
_BATCHES_AHEAD = 3  # for each worker
_PATIENCE = 60  # seconds
_RETRIES = 3  # A batch that kills its worker this often is taken to be the cause.
# Even with its statistics off, Ray asks the cloud metadata services where it runs. With no valid
# proxy it cannot.
_NO_HTTP = {"http_proxy": "http://", "no_proxy": ""}
LOCAL_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps Ray to the loopback address, on any system.
    "RAY_USAGE_STATS_ENABLED": "0",
    **_NO_HTTP,
}


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Connect to Ray, and yield its module. A connection that exists is used, and left open."""
    if importlib.util.find_spec("ray") is None:
        raise ImportError("Ray is not installed: install spacy-uq with its 'ray' extra.")
    with _environment({} if address else LOCAL_RAY):
        import ray

        if ours := not ray.is_initialized():
            local: dict[str, Any] = {} if address else {"include_dashboard": False}
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **local)
    try:
        yield ray
    finally:
        if ours:
            ray.shutdown()


def _from_saved(config: str, weights: bytes, max_length: int) -> Language:
    nlp = spacy.util.load_model_from_config(Config().from_str(config, interpolate=False))
    nlp.max_length = max_length
    return nlp.from_bytes(weights)


def _is_installed(nlp: Language) -> bool:
    """Whether a new process can find every component's factory, in inner pipelines too."""
    installed = entry_points(group="spacy_factories").names
    return all(
        (nlp.pipe_factories[name] in installed or module_of(pipe).startswith("spacy."))
        and all(_is_installed(inner.nlp) for inner in inner_pipelines_of(pipe))
        for name, pipe in nlp.components
    )


def _rebuilder(ray: Any, nlp: Language) -> Callable[[], Language]:
    """Make a function that rebuilds the pipeline on a worker.

    A worker has not run the code that defines a user's own component, so that gets pickled.
    """
    if _is_installed(nlp):
        return partial(_from_saved, nlp.config.to_str(), nlp.to_bytes(), nlp.max_length)
    return partial(pickle.loads, ray.cloudpickle.dumps(nlp))


def _restore_proxy(callers: dict[str, str]) -> None:
    """Undo the dummy proxy that a local worker inherits, so a component can reach its server."""
    if os.environ.get("http_proxy") == _NO_HTTP["http_proxy"]:
        for name in _NO_HTTP:
            os.environ.pop(name, None)
        os.environ.update(callers)


class Worker:
    """A Ray actor. Each call refers to the stored pipeline, so a restarted actor can fetch it."""

    _nlp: Language | None = None
    _data_is_secret = False  # Ray keeps a worker's warnings and errors in its log files.

    def load(self, stored: list[Any]) -> None:
        """Load the pipeline. `stored` wraps its reference in a list, so Ray does not resolve it."""
        import ray

        torch.set_num_threads(1)
        rebuild, gpu, proxy, self._data_is_secret = ray.get(stored[0])
        _restore_proxy(proxy)
        use_device(0 if gpu else -1)
        self._nlp = rebuild()

    def predict(
        self, stored: list[Any], texts: list[str], component: str | None, explain: bool
    ) -> bytes:
        if self._nlp is None:
            self.load(stored)
        assert self._nlp is not None
        with keeping_data_secret() if self._data_is_secret else nullcontext():
            answers = results(self._nlp, texts, component, explain)
        # Ray's own serialiser is several times slower on many small objects.
        return pickle.dumps(answers)


def _count_workers(ray: Any, wanted: int | None, resource: str, *, can_grow: bool) -> int:
    available = int(ray.cluster_resources().get(resource, 0))
    count = wanted or available
    if not count or (count > available and not can_grow):
        raise ValueError(f"Each worker needs a {resource}, and Ray has {available}.")
    return count


class _StartedWorkers:
    """Takes turns among the workers that have started. Others may wait for a CPU for ever."""

    def __init__(self, ray: Any, actors: list[Any], stored: list[Any]) -> None:
        self._ray, self._starting = ray, {actor.load.remote(stored): actor for actor in actors}
        self.started: deque[Any] = deque()

    def next(self) -> Any:
        while self._starting:
            patience = 0 if self.started else _PATIENCE
            done, _ = self._ray.wait(list(self._starting), timeout=patience)
            self.started.extend(map(self._starting.pop, done))
            if self.started:
                break
            logging.getLogger("spacy_uq").warning("No Ray worker has started yet. Is a CPU free?")
        self.started.rotate()
        return self.started[0]


def predict_on_ray(
    nlp: Language,
    batches: Iterable[Batch],
    texts_of: Callable[[Batch], list[str]],
    *,
    address: str | None,
    workers: int | None,
    gpu: bool,
    component: str | None = None,
    explain: bool = False,
) -> Generator[tuple[Batch, list[dict[str, Any]]], None, None]:
    """Yield each batch with its results, once and in order. A worker that dies is restarted."""
    if gpu and not _is_installed(nlp):
        raise ValueError(
            "Ray's workers get a pickled copy of a pipeline that has a component of your own, and "
            "that copy stays on the CPU. Leave out gpu, or install the component as a "
            "spacy_factories entry point."
        )
    with connected(address) as ray:
        count = _count_workers(ray, workers, "GPU" if gpu else "CPU", can_grow=bool(address))
        options = {"num_cpus": 1, "num_gpus": int(gpu), "max_task_retries": _RETRIES}
        actor = ray.remote(max_restarts=-1, **options)(Worker)
        proxy = {name: os.environ[name] for name in _NO_HTTP if name in os.environ and not address}
        # The pipeline travels through Ray, so the workers need no shared disk.
        stored = [ray.put((_rebuilder(ray, nlp), gpu, proxy, DATA_IS_SECRET.get()))]
        actors = [actor.remote() for _ in range(count)]
        waiting: deque[tuple[Batch, Any]] = deque()

        def oldest() -> tuple[Batch, list[dict[str, Any]]]:
            batch, future = waiting.popleft()
            try:
                return batch, pickle.loads(ray.get(future))
            except ray.exceptions.RayError as error:
                raise OSError(
                    f"A Ray worker failed: {getattr(error, 'cause', None) or error}"
                ) from None

        try:
            pool = _StartedWorkers(ray, actors, stored)
            for batch in batches:
                future = pool.next().predict.remote(stored, texts_of(batch), component, explain)
                waiting.append((batch, future))
                if len(waiting) > _BATCHES_AHEAD * len(pool.started):
                    yield oldest()
            while waiting:
                yield oldest()
        finally:
            for worker in actors:
                ray.kill(worker)
