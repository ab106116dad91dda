"""A Hugging Face model with its tokenizer: loaded by name or folder, and saved as plain data."""

import hashlib
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import srsly
import torch

from ..border import keep_forks_from_hanging
from . import reading
from .hub import ModelFiles, locate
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


class Unreachable(OSError):
    """The model is not on this machine, and the hub does not answer."""


class WindowBatch(NamedTuple):
    windows: list[int]  # for each row, its number among the windows
    inputs: dict[str, torch.Tensor]  # the model's arguments, padded on the right


@dataclass(eq=False)
class Checkpoint:
    model: Any  # a `transformers.PreTrainedModel`, in evaluation mode
    tokenizer: "Tokenizer"
    head: Head
    window: int  # the most pieces that the model reads at once, special ones included
    pooling: Pooling = Pooling()
    # Whether a lone "▁" tags its word. Formats 1 and 2 were calibrated on the piece after it.
    reads_word_marks: bool = True

    def __post_init__(self) -> None:
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        keep_forks_from_hanging()

    @classmethod
    def load(cls, name: str | Path, *, classifier: bool = False) -> "Checkpoint":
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
        self.model.to(device)
        return self

    @property
    def labels(self) -> list[str]:
        """The head's labels, in the order of its outputs."""
        names = self.model.config.id2label
        return [str(names[i]) for i in range(len(names))]

    @property
    def width(self) -> int:
        return self.model.config.hidden_size

    def fingerprint(self) -> str:
        """Hash the weights, labels, vocabulary and window size. This reads every weight."""
        weights = (p.detach().cpu().contiguous().numpy().data for p in self.model.parameters())
        # Sorted and without names, which differ between versions of transformers.
        checksums = sorted(map(zlib.crc32, weights))
        vocabulary = sorted(self.tokenizer.get_vocab().items())
        parts: list[Any] = [self.head, self.window, self.labels, checksums, vocabulary]
        if self.pooling != Pooling():
            parts.append(list(self.pooling))
        return hashlib.sha256(srsly.msgpack_dumps(parts)).hexdigest()[:16]

    def windows(
        self, texts: Sequence[str], *, context: int = 0, size: int | None = None, prompt: str = ""
    ) -> list[Window]:
        """Cut the texts into windows. `size` limits their length, and `cut` explains the rest."""
        self.tokenizer.encode_special_tokens = True  # Read a literal "[SEP]" as ordinary text.
        return cut(self.tokenizer, texts, min(size or self.window, self.window), context, prompt)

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
        """Serialise as JSON and safetensors files inside msgpack, with no pickling."""
        with tempfile.TemporaryDirectory() as folder, reading.quietly():
            self.model.save_pretrained(folder, max_shard_size="1000GB")
            files = {name: in_parts(Path(folder, name).read_bytes()) for name in _SAVED_FILES}
        settings: dict[str, Any] = {"head": self.head, "window": self.window}
        settings["tokenizer"] = self.tokenizer.to_str()
        settings |= {"pooling": list(self.pooling), "reads_word_marks": self.reads_word_marks}
        return srsly.msgpack_dumps(settings | files)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        from tokenizers import Tokenizer

        saved = srsly.msgpack_loads(data)
        with tempfile.TemporaryDirectory() as folder, reading.quietly():
            for name in _SAVED_FILES:
                Path(folder, name).write_bytes(from_parts(saved.pop(name)))
            files = ModelFiles(folder)
            model = reading.read_model(files, reading.read_config(files), saved["head"])
        tokenizer, pooling = Tokenizer.from_str(saved["tokenizer"]), saved.get("pooling", ())
        marks = saved.get("reads_word_marks", False)
        return cls(model, tokenizer, saved["head"], saved["window"], Pooling(*pooling), marks)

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
