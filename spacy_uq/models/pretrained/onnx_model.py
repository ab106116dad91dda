"""A model that was converted to an ONNX graph, run by ONNX Runtime on a CPU."""

import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..nn.gaussian_process import fixed

# What is kept of a `transformers` config, beside its labels.
_SETTINGS = ("model_type", "hidden_size", "num_hidden_layers", "num_labels", "problem_type")
# A thread runs this many windows in a row, which keeps the weights in the CPU's cache.
_CALLS_A_THREAD = 32


def layer_names(depth: int) -> list[str]:
    """The graph's outputs for the embeddings, and then for each layer."""
    return [f"layer_{number}" for number in range(depth + 1)]


def labels_in(config: Any) -> list[str]:
    """List a model's labels, in the order of its outputs."""
    return [str(config.id2label[number]) for number in range(config.num_labels)]


class OnnxModel(torch.nn.Module):
    """Stands in for a `transformers` model. `graph` comes from `bert_graph`."""

    device = torch.device("cpu")

    def __init__(self, graph: bytes, settings: dict[str, Any]) -> None:
        super().__init__()
        self.graph, self.config = graph, SimpleNamespace(**settings)
        self._latest: tuple[list[str], Any] = [], None
        # Fingerprints read a model's parameters, so the only one identifies the graph.
        self.checksum = fixed(torch.tensor(divmod(zlib.crc32(graph), 2**16), device="cpu").float())

    @classmethod
    def of(cls, graph: bytes, config: Any) -> "OnnxModel":
        settings = {key: getattr(config, key) for key in _SETTINGS}
        return cls(graph, settings | {"id2label": labels_in(config)})

    def _session_for(self, names: list[str]) -> Any:
        """A session that gives these outputs. It is kept until other outputs are asked for."""
        if (latest := self._latest)[0] == names:
            return latest[1]
        graph = self.graph
        if {"logits", layer_names(self.config.num_hidden_layers)[-1]}.isdisjoint(names):
            from .graph import pruned

            graph = pruned(graph, names)  # ONNX Runtime would also run the layers after them.
        # Without this, ONNX Runtime reports its use to Microsoft. It must be set before the import.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Its own threads would not survive a fork.
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._latest = names, session
        return session

    def outputs(self, windows: Sequence[NDArray], names: list[str]) -> Iterator[list[NDArray]]:
        """Yield the named outputs for each window's ids, with as many threads as torch has."""
        session, threads = self._session_for(names), min(torch.get_num_threads(), len(windows))

        def run(ids: NDArray) -> list[NDArray]:
            return session.run(names, {"ids": ids.astype(np.int64, copy=False)})

        step = max(threads, 1) * _CALLS_A_THREAD
        with ThreadPoolExecutor(threads) if threads > 1 else nullcontext() as pool:
            for start in range(0, len(windows), step):
                yield from list((pool.map if pool else map)(run, windows[start : start + step]))
