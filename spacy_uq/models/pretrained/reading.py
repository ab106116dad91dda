"""Reading a model with transformers, and checking that the result is the network that was saved."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import torch
from thinc.util import get_torch_default_device

from .hub import ModelFiles, locate

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Head = Literal["encoder", "sequence", "token"]
_SUFFIXES: dict[Head, str] = {
    "encoder": "",
    "sequence": "ForSequenceClassification",
    "token": "ForTokenClassification",
}
_USUAL_WINDOW = 512
# The roles of the pieces that give an input its structure.
_STRUCTURAL = ("bos", "eos", "cls", "sep", "pad", "mask", "unk")
# Saved weights that a model may leave unused and still give the answers that it was trained to.
_SPARE_WEIGHTS = re.compile(
    r"(^|\.)pooler\."
    # The heads of pretraining.
    r"|^(cls|lm_\w+|\w*predictions|\w*lm_head|sop_classifier|vocab_\w+|pred_layer|decoder|head)\."
    # Constants and copies that older versions of transformers saved.
    r"|\.(position_ids|token_type_ids|inv_freq|masked_bias|attn\.bias|_weight)$"
)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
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


def read_config(files: ModelFiles) -> Any:
    from transformers import AutoConfig

    try:
        config = AutoConfig.from_pretrained(files.name, **files.options)
    except ValueError as error:
        if "trust_remote_code" in str(error):
            raise ValueError("it needs code of its own, which spacy-uq never runs.") from None
        raise
    config._attn_implementation = None  # a config can name a kernel to download and run
    if getattr(config, "attention_type", None) == "block_sparse":
        # BigBird would switch to full attention at its first short text, and never switch back.
        config.attention_type = "original_full"
    return config


def head_of(config: Any) -> Head:
    architectures = config.architectures or []
    for head, suffix in _SUFFIXES.items():
        if suffix and any(name.endswith(suffix) for name in architectures):
            return head
    raise ValueError(
        f"it has no classification head (it is a {', '.join(architectures) or 'bare encoder'}). "
        "Give a model that was trained for sequence or token classification."
    )


def read_tokenizer(files: ModelFiles) -> Any:
    from transformers import AutoTokenizer

    missing = FileNotFoundError("it has no tokenizer. Save the tokenizer beside the model.")
    try:
        tokenizer = AutoTokenizer.from_pretrained(files.name, **files.options)
    except TypeError as error:  # transformers 4 opens a file whose name is None
        raise missing from error
    if not getattr(tokenizer, "is_fast", False):
        raise ValueError("its tokenizer gives no character offsets: it needs a tokenizer.json.")
    # transformers makes up an empty tokenizer when its files are missing.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise missing
    return tokenizer


def with_own_tokens_whole(tokenizer: Any) -> "Tokenizer":
    """Return the tokenizer's backend, in which only the structural pieces count as special.

    A special piece in a text, such as a literal "[SEP]", is read as ordinary text. A piece that was
    added for the texts themselves, such as "[URL]", must stay whole, as it was in training.
    """
    from tokenizers import Tokenizer

    backend = tokenizer.backend_tokenizer
    structural = {getattr(tokenizer, f"{role}_token_id", None) for role in _STRUCTURAL}
    structural.update(backend.encode("").ids)
    added = backend.get_added_tokens_decoder()
    if not any(token.special for number, token in added.items() if number not in structural):
        return backend
    description = json.loads(backend.to_str())
    for token in description["added_tokens"]:
        token["special"] &= token["id"] in structural
    return Tokenizer.from_str(json.dumps(description))


def _unused_weights(model: Any, keys: list[str], head: Head) -> list[str]:
    """Return the saved weights that the model's class has no place for, though they matter."""
    unused = sorted(key for key in keys if not _SPARE_WEIGHTS.search(key))
    if head != "encoder":
        return unused
    # A bare encoder is meant to leave out any head, so only weights inside its own parts matter.
    parts = tuple(f"{name}." for name, _ in model.named_children())
    return [x for x in unused if x.removeprefix(f"{model.base_model_prefix}.").startswith(parts)]


def read_model(files: ModelFiles, config: Any, head: Head) -> Any:
    import transformers

    if head == "encoder" and config.is_encoder_decoder:
        raise ValueError("it has a decoder too. Give an encoder, such as a BERT.")
    auto = getattr(transformers, f"AutoModel{_SUFFIXES[head]}")
    with torch.random.fork_rng(devices=[]):  # Do not disturb the caller's random state.
        torch.default_generator.manual_seed(0)  # an unused pooler may be drawn at random
        model, report = auto.from_pretrained(
            files.name, config=config, output_loading_info=True, **files.options
        )
    # transformers 4 puts the prefix on the names, if the weights were saved with a head.
    unused = ("pooler.", f"{model.base_model_prefix}.pooler.") if head == "encoder" else ()
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise ValueError(f"its weights lack {', '.join(missing[:3])}, which would be random.")
    if extra := _unused_weights(model, report["unexpected_keys"], head):
        raise ValueError(
            f"a {type(model).__name__} has no place for its weights {', '.join(extra[:3])}. "
            "Without them, it would not give the answers that it was trained to give."
        )
    model.config.name_or_path = ""  # or transformers 4 would save the folder's path with it
    for parameter in model.parameters():  # copied, since they may be mapped from the file
        parameter.data = parameter.data.to(torch.float32, copy=True)
    return model.to(get_torch_default_device(), torch.float32).eval()


def copy_encoder(name: str, folder: Path) -> None:
    """Save the encoder `NAME@REVISION` in a folder, for a library that cannot take a revision."""
    files = locate(name)
    with quietly():
        read_tokenizer(files).save_pretrained(folder)
        read_model(files, read_config(files), "encoder").save_pretrained(folder)


def window_of(model: Any, tokenizer: Any) -> int:
    """Return the most pieces that the model can read at once."""
    config = model.config
    places = max(getattr(config, "max_position_embeddings", 0), 0) or _USUAL_WINDOW
    # RoBERTa and its kin number their positions from after that of padding, which takes two.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    usable = places if padding is None else places - padding - 1
    if tokenizer.model_max_length <= places:
        return min(tokenizer.model_max_length, usable)
    # The tokenizer does not say, so allow for any other family that keeps two places.
    return usable if config.model_type in ("bert", "distilbert") else min(usable, places - 2)
