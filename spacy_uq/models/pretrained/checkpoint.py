"""A Hugging Face model with its tokenizer: loaded by name or folder, and saved as plain data."""

import contextlib
import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import srsly
import torch
from thinc.util import get_torch_default_device

from ..border import keep_forks_from_hanging
from .windows import Window, by_length, cut

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Head = Literal["encoder", "sequence", "token"]
_SUFFIXES: dict[Head, str] = {
    "encoder": "",
    "sequence": "ForSequenceClassification",
    "token": "ForTokenClassification",
}
_SAVED_FILES = ("config.json", "model.safetensors")
_HUB_TIMEOUT = 5  # seconds
_USUAL_WINDOW = 512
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

    def __post_init__(self) -> None:
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        keep_forks_from_hanging()

    @classmethod
    def load(cls, name: str | Path, *, classifier: bool = False) -> "Checkpoint":
        """Load a model from the hub or a folder, without ever running code that comes with it.

        It loads the bare encoder, or with `classifier` the classification head as well.

        Raises `Unreachable` within seconds if it needs a network and has none, and otherwise
        `ValueError`.
        """
        name = os.path.expanduser(name)
        on_disk = Path(name).is_dir()
        offline = not on_disk and not _hub_answers(name)
        options = {"trust_remote_code": False, "local_files_only": on_disk or offline}
        try:
            with _quietly():
                config = _read_config(name, options)
                head = _head_of(config) if classifier else "encoder"
                tokenizer = _read_tokenizer(name, options)
                model = _read_model(name, config, head, options)
        except Exception as error:  # transformers, the hub and safetensors each have their kinds
            if offline and isinstance(error, OSError):
                raise Unreachable(
                    f"Cannot download {name}: the Hugging Face hub does not answer. Connect to "
                    "the network, or give a folder that holds the model."
                ) from error
            raise ValueError(f"Cannot load the Hugging Face model {name}: {error}") from error
        return cls(model, tokenizer.backend_tokenizer, head, _window_of(config, tokenizer))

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
        parts = [self.head, self.window, self.labels, checksums, vocabulary]
        return hashlib.sha256(srsly.msgpack_dumps(parts)).hexdigest()[:16]

    def windows(
        self, texts: Sequence[str], *, context: int = 0, size: int | None = None
    ) -> list[Window]:
        """Cut the texts into windows. `size` limits their length, and `cut` explains `context`."""
        self.tokenizer.encode_special_tokens = True  # Read a literal "[SEP]" as ordinary text.
        return cut(self.tokenizer, texts, min(size or self.window, self.window), context)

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
        with tempfile.TemporaryDirectory() as folder, _quietly():
            self.model.save_pretrained(folder, max_shard_size="1000GB")
            files = {name: Path(folder, name).read_bytes() for name in _SAVED_FILES}
        settings = {"head": self.head, "window": self.window, "tokenizer": self.tokenizer.to_str()}
        return srsly.msgpack_dumps(settings | files)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        from tokenizers import Tokenizer

        saved = srsly.msgpack_loads(data)
        options = {"trust_remote_code": False, "local_files_only": True}
        with tempfile.TemporaryDirectory() as folder, _quietly():
            for name in _SAVED_FILES:
                Path(folder, name).write_bytes(saved.pop(name))
            model = _read_model(folder, _read_config(folder, options), saved["head"], options)
        return cls(model, Tokenizer.from_str(saved["tokenizer"]), saved["head"], saved["window"])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle through the saved form, because some models hold hooks that cannot be pickled."""
        return _unpickled, (self.to_bytes(), self.model.device)


def _unpickled(data: bytes, device: torch.device) -> Checkpoint:
    return Checkpoint.from_bytes(data).to(device)


def _hub_answers(name: str) -> bool:
    """Check the hub with one short request. Its client retries for minutes when offline."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=_HUB_TIMEOUT)
    except HFValidationError:
        raise ValueError(f"{name} is no folder, and no name of a Hugging Face model.") from None
    except HfHubHTTPError as error:
        return error.response.status_code < 500  # loading explains a wrong name or a gated model
    except Exception:  # the kinds depend on the client's HTTP library
        return False
    return True


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silence progress bars, and the warning about weights that a bare encoder does not use."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _read_config(name: str, options: dict[str, bool]) -> Any:
    from transformers import AutoConfig

    try:
        config = AutoConfig.from_pretrained(name, **options)
    except ValueError as error:
        if "trust_remote_code" in str(error):
            raise ValueError("it needs code of its own, which spacy-uq never runs.") from None
        raise
    config._attn_implementation = None  # a config can name a kernel to download and run
    return config


def _head_of(config: Any) -> Head:
    architectures = config.architectures or []
    for head, suffix in _SUFFIXES.items():
        if suffix and any(name.endswith(suffix) for name in architectures):
            return head
    raise ValueError(
        f"it has no classification head (it is a {', '.join(architectures) or 'bare encoder'}). "
        "Give a model that was trained for sequence or token classification."
    )


def _read_tokenizer(name: str, options: dict[str, bool]) -> Any:
    from transformers import AutoTokenizer

    missing = FileNotFoundError("it has no tokenizer. Save the tokenizer beside the model.")
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
    except TypeError as error:  # transformers 4 opens a file whose name is None
        raise missing from error
    if not getattr(tokenizer, "is_fast", False):
        raise ValueError("its tokenizer gives no character offsets: it needs a tokenizer.json.")
    # transformers makes up an empty tokenizer when its files are missing.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise missing
    return tokenizer


def _read_model(name: str, config: Any, head: Head, options: dict[str, bool]) -> Any:
    import transformers

    if head == "encoder" and config.is_encoder_decoder:
        raise ValueError("it has a decoder too. Give an encoder, such as a BERT.")
    auto = getattr(transformers, f"AutoModel{_SUFFIXES[head]}")
    with torch.random.fork_rng(devices=[]):  # Do not disturb the caller's random state.
        torch.default_generator.manual_seed(0)  # an unused pooler may be drawn at random
        model, report = auto.from_pretrained(
            name, config=config, output_loading_info=True, **options
        )
    unused = "pooler." if head == "encoder" else ()
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise ValueError(f"its weights lack {', '.join(missing[:3])}, which would be random.")
    model.config.name_or_path = ""  # or transformers 4 would save the folder's path with it
    for parameter in model.parameters():  # copied, since they may be mapped from the file
        parameter.data = parameter.data.to(torch.float32, copy=True)
    return model.to(get_torch_default_device(), torch.float32).eval()


def _window_of(config: Any, tokenizer: Any) -> int:
    places = max(getattr(config, "max_position_embeddings", 0), 0) or _USUAL_WINDOW
    if tokenizer.model_max_length <= places:
        return tokenizer.model_max_length
    # The tokenizer does not say. RoBERTa and its kin keep two of their places for padding.
    return places if config.model_type in ("bert", "distilbert") else places - 2
