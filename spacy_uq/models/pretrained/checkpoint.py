"""A Hugging Face model with its tokenizer: loaded by name or folder, and saved as plain data."""

import hashlib
import tempfile
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import srsly
import torch
from thinc.util import get_torch_default_device
from torch import Tensor

from ..border import keep_forks_from_hanging
from . import reading
from .hub import ModelFiles, locate
from .onnx_model import OnnxModel, labels_in, layer_names
from .pooling import Pooling
from .reading import Head
from .windows import Window, by_length, cut

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_SAVED_FILES = ("config.json", "model.safetensors")
_LONGEST_PART = 2**30  # In bytes. msgpack cannot hold 4 GiB in one value.
# Models that ignore masked padding. Others may read it (by convolution, or by pooling the last
# place), so their batches hold windows of one length only.
_IGNORE_PADDING = frozenset(
    {"albert", "bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta"}
)
_PADDING_A_BATCH = 48  # Padding this many pieces costs about as much as one more call.
_NOTHING = torch.empty(0, device="cpu")


class Unreachable(OSError):
    """The model is not on this machine, and the hub does not answer."""


class WindowBatch(NamedTuple):
    windows: list[int]  # for each row, its number among the windows
    inputs: dict[str, torch.Tensor]  # the model's arguments, padded on the right


class RawOutput(NamedTuple):
    number: int  # The window's place among those that were run.
    states: Tensor  # (pieces, layers, width), for the layers that were asked for.
    logits: Tensor  # (labels,), or for a token classifier (pieces, labels). An encoder has none.


@dataclass(eq=False)
class Checkpoint:
    model: Any  # An `OnnxModel`, or a `transformers.PreTrainedModel` in evaluation mode.
    tokenizer: "Tokenizer"
    head: Head
    window: int  # the most pieces that the model reads at once, special ones included
    pooling: Pooling = Pooling()
    # Whether a lone "▁" tags its word. Formats 1 and 2 were calibrated on the piece after it.
    reads_word_marks: bool = True
    cuts_evenly: bool = True  # Formats 1 and 2 cut a long text between words, to classify it.

    def __post_init__(self) -> None:
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        keep_forks_from_hanging()

    @classmethod
    def load(
        cls, name: str | Path, *, classifier: bool = False, device: torch.device | None = None
    ) -> "Checkpoint":
        """`read` a model, and on a CPU convert it for ONNX Runtime if it is one of BERT's kin.

        That choice is saved with the model, so a promise is fitted on the path that serves it.
        """
        from .bert_graph import PROBES, converted

        device = device or get_torch_default_device()
        plain = cls.read(name, classifier=classifier).to(device)
        if device.type != "cpu":
            return plain
        sample, trial = (plain.windows([text])[0].ids for text in PROBES)
        return replace(
            plain, model=converted(plain.model, plain.head, sample, trial) or plain.model
        )

    @classmethod
    def read(cls, name: str | Path, *, classifier: bool = False) -> "Checkpoint":
        """Load a model from the hub or a folder, without ever running code that comes with it.

        A name on the hub may end in `@REVISION`. It loads the bare encoder,
        or with `classifier` the classification head as well.

        Raises `Unreachable` within seconds if it needs a network and has none, and otherwise
        `ValueError`.
        """
        files = locate(name)
        try:
            with reading.quietly():
                config = reading.read_config(files)
                head = reading.head_of(config) if classifier else "encoder"
                tokenizer = reading.read_tokenizer(files)
                model = reading.read_model(files, config, head)
                pooling = Pooling() if classifier else Pooling.declared_in(files)
        except Exception as error:  # transformers, the hub and safetensors each have their kinds
            if files.is_offline and isinstance(error, OSError):
                raise Unreachable(
                    f"Cannot download {name}: the Hugging Face hub does not answer. Connect to "
                    "the network, or give a folder that holds the model."
                ) from error
            raise ValueError(f"Cannot load the Hugging Face model {name}: {error}") from error
        window = reading.window_of(model, tokenizer)
        return cls(model, reading.with_own_tokens_whole(tokenizer), head, window, pooling)

    def to(self, device: torch.device) -> "Checkpoint":
        """Move the model to `device`. Loading puts it on the loading thread's default device."""
        if not isinstance(self.model, OnnxModel):
            self.model.to(device)
        elif device.type != "cpu":
            warnings.warn(
                "This pretrained model stays on the CPU, because it was converted for a CPU and "
                "its promises were fitted there. To use a GPU, make the pipeline again on the GPU.",
                stacklevel=2,
            )
        return self

    @property
    def labels(self) -> list[str]:
        return labels_in(self.model.config)

    @property
    def width(self) -> int:
        return self.model.config.hidden_size

    @property
    def depth(self) -> int:
        return self.model.config.num_hidden_layers

    def fingerprint(self) -> str:
        """Hash the weights, labels, vocabulary and window size. This reads every weight."""
        weights = (p.detach().cpu().contiguous().numpy().data for p in self.model.parameters())
        # Sorted and without names, which differ between versions of transformers.
        checksums = sorted(map(zlib.crc32, weights))
        vocabulary = sorted(self.tokenizer.get_vocab().items())
        parts: list[Any] = [self.head, self.window, self.labels, checksums, vocabulary]
        if self.pooling != Pooling():
            parts.append(list(self.pooling))
        if self.cuts_evenly:
            parts.append("cuts evenly")
        return hashlib.sha256(srsly.msgpack_dumps(parts)).hexdigest()[:16]

    def windows(
        self, texts: Sequence[str], *, context: int = 0, size: int | None = None, **options: Any
    ) -> list[Window]:
        """Cut the texts into windows. `size` limits their length, and `cut` explains the rest."""
        self.tokenizer.encode_special_tokens = True  # Read a literal "[SEP]" as ordinary text.
        return cut(self.tokenizer, texts, min(size or self.window, self.window), context, **options)

    def windows_to_pool(self, texts: Sequence[str], size: int | None = None) -> list[Window]:
        """The windows from which a whole text is classified."""
        if self.cuts_evenly:
            # A tab may become the unknown piece, which an exported graph cannot tell from a symbol.
            texts = [" " if text.isspace() else text for text in texts]
        return self.windows(texts, size=size, prompt=self.pooling.prompt, evenly=self.cuts_evenly)

    def run(self, windows: Sequence[Window], layers: Sequence[int]) -> Iterator[RawOutput]:
        """Yield each window's output, in any order. Layer 0 is the embeddings, and -1 the last."""
        if isinstance(self.model, OnnxModel):
            return self._run_converted(windows, layers)
        return self._run_plain(windows, layers)

    def _run_converted(
        self, windows: Sequence[Window], layers: Sequence[int]
    ) -> Iterator[RawOutput]:
        names = [layer_names(self.depth)[layer] for layer in layers]
        names += [] if self.head == "encoder" else ["logits"]
        for number, found in enumerate(self.model.outputs([each.ids for each in windows], names)):
            logits = _NOTHING if self.head == "encoder" else torch.from_numpy(found.pop())
            states = torch.from_numpy(np.stack(found, axis=1)) if layers else _NOTHING
            yield RawOutput(number, states, logits)

    @torch.no_grad()
    def _run_plain(self, windows: Sequence[Window], layers: Sequence[int]) -> Iterator[RawOutput]:
        for numbers, inputs in self.batches(windows):
            result = self.model(**inputs, output_hidden_states=bool(layers), return_dict=True)
            every = result.get("hidden_states") or result.get("encoder_hidden_states")
            for row, number in enumerate(numbers):
                length = len(windows[number].ids)
                chosen = [every[layer][row, :length] for layer in layers]
                logits = _NOTHING if self.head == "encoder" else result.logits[row]
                yield RawOutput(
                    number,
                    torch.stack(chosen, dim=1) if layers else _NOTHING,
                    logits[:length] if self.head == "token" else logits,
                )

    def batches(self, windows: Sequence[Window]) -> Iterator[WindowBatch]:
        """Group the windows into batches, such that padding changes no window's result."""
        config = self.model.config
        pad = getattr(config, "pad_token_id", None)
        padding = _PADDING_A_BATCH if config.model_type in _IGNORE_PADDING else 0
        # A decoder's classifier refuses a batch unless it knows of a padding piece.
        alone = pad is None and self.head == "sequence"
        device = self.model.device
        for numbers in by_length(windows, -1 if alone else padding):
            lengths = np.array([len(windows[number].ids) for number in numbers])
            real = np.arange(lengths[0]) < lengths[:, None]
            ids = np.full(real.shape, pad or 0)
            ids[real] = np.concatenate([windows[number].ids for number in numbers])
            arrays = {"input_ids": ids, "attention_mask": real}
            inputs = {
                k: torch.tensor(v, dtype=torch.long, device=device) for k, v in arrays.items()
            }
            yield WindowBatch(numbers, inputs)

    def to_bytes(self) -> bytes:
        """Serialise as an ONNX graph, or JSON and safetensors, inside msgpack with no pickling."""
        saved: dict[str, Any] = {
            "head": self.head,
            "window": self.window,
            "tokenizer": self.tokenizer.to_str(),
            "pooling": list(self.pooling),
            "reads_word_marks": self.reads_word_marks,
            "cuts_evenly": self.cuts_evenly,
        }
        if isinstance(self.model, OnnxModel):
            graph = {"model.onnx": self.model.graph, "settings": vars(self.model.config)}
            return srsly.msgpack_dumps(saved | graph)
        with tempfile.TemporaryDirectory() as folder, reading.quietly():
            self.model.save_pretrained(folder, max_shard_size="1000GB")
            files = {name: in_parts(Path(folder, name).read_bytes()) for name in _SAVED_FILES}
        return srsly.msgpack_dumps(saved | files)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        from tokenizers import Tokenizer

        saved = srsly.msgpack_loads(data)
        if "model.onnx" in saved:
            model = OnnxModel(saved["model.onnx"], saved["settings"])
        else:
            with tempfile.TemporaryDirectory() as folder, reading.quietly():
                for name in _SAVED_FILES:
                    Path(folder, name).write_bytes(from_parts(saved.pop(name)))
                files = ModelFiles(folder)
                model = reading.read_model(files, reading.read_config(files), saved["head"])
        tokenizer = Tokenizer.from_str(saved["tokenizer"])
        pooling = Pooling(*saved.get("pooling", ()))
        newer = {key: saved.get(key, False) for key in ("reads_word_marks", "cuts_evenly")}
        return cls(model, tokenizer, saved["head"], saved["window"], pooling, **newer)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle through the saved form, because some models hold hooks that cannot be pickled."""
        return _unpickled, (self.to_bytes(), self.model.device)


def in_parts(data: bytes) -> bytes | list[bytes]:
    """Cut bytes that are too long for msgpack into a list, which `from_parts` joins."""
    if len(data) <= _LONGEST_PART:
        return data
    return [data[start : start + _LONGEST_PART] for start in range(0, len(data), _LONGEST_PART)]


def from_parts(saved: bytes | Sequence[bytes]) -> bytes:
    return saved if isinstance(saved, bytes) else b"".join(saved)


def _unpickled(data: bytes, device: torch.device) -> Checkpoint:
    return Checkpoint.from_bytes(data).to(device)
