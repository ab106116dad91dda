"""Opening a pipeline so that it gives scores, whether it is ours or stock spaCy's."""

import logging
from pathlib import Path
from typing import Any

import spacy
import torch
from spacy.language import Language
from thinc.compat import has_cupy_gpu

from ..components.confidence import stock_reader_for
from ..sources.protocol import sources_of
from ..sources.readers.stock_ner import StockNerReader
from ..sources.readers.stock_textcat import StockTextcatReader
from .damage import naming_damage

ModelLike = str | Path | Language
_ALWAYS_SCORED = (StockNerReader, StockTextcatReader)
_HUGGING_FACE = "hf:"
_UNSPACED = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"  # Thai, kana and Chinese characters
# A Hugging Face model may be for any language. These rules also split between such characters, and
# after the article in "l'Italie".
_MORE_INFIXES = (f"(?<={_UNSPACED})", f"(?={_UNSPACED})", "(?<=[a-zL]['’])(?=[A-ZÀ-Þ])")


def use_device(gpu: int) -> None:
    """Run on the GPU with this number, or stay on the CPU if the number is negative."""
    if gpu < 0:
        return
    is_apples = torch.backends.mps.is_available()
    if gpu >= (count := 1 if is_apples else torch.cuda.device_count()):
        raise ValueError(f"GPU {gpu} was asked for, but torch finds {count}.")
    if not is_apples and not has_cupy_gpu:
        major = str(torch.version.cuda).partition(".")[0]
        raise ImportError(
            f"spaCy needs a CuPy that is built for CUDA {major}, as torch is. Uninstall any other, "
            f"and install spacy-uq with its 'cuda{major}x' extra."
        )
    spacy.require_gpu(gpu)


def import_code(path: Path) -> None:
    """Run a file that registers factories, as spaCy's own `--code` does."""
    spacy.util.import_file("python_code", path)


def _from_hugging_face(name: str) -> Language:
    """Wrap a Hugging Face model in a blank pipeline.

    The model has its own tokenizer. spaCy's tokens only decide where an entity may start and end.
    """
    nlp: Any = spacy.blank("en")
    infixes = spacy.util.compile_infix_regex([*nlp.Defaults.infixes, *_MORE_INFIXES])
    nlp.tokenizer.infix_finditer = infixes.finditer
    nlp.add_pipe("uq_huggingface", config={"model": name}).load()
    return nlp


def _load(model: str | Path) -> Language:
    if str(model).startswith(_HUGGING_FACE):
        return _from_hugging_face(str(model).removeprefix(_HUGGING_FACE))
    if any((Path(model) / name).is_file() for name in ("config.cfg", "vocab/strings.json")):
        with naming_damage(Path(model)):
            return spacy.load(Path(model))
    if str(model) in spacy.util.get_installed_models():
        return spacy.load(model)
    raise FileNotFoundError(
        f"{model} is not a pipeline's folder, or an installed pipeline. If it is a Hugging Face "
        f"model, write {_HUGGING_FACE}{model}."
    )


def _add_confidence(nlp: Language, name: str) -> None:
    ours = f"uq_confidence_{name}" if nlp.has_pipe("uq_confidence") else "uq_confidence"
    nlp.add_pipe("uq_confidence", ours, after=name, config={"component": name})
    logging.getLogger("spacy_uq").info(f"Added {ours}, to score the stock component {name}.")


def open_pipeline(model: ModelLike, gpu: int = -1, component: str | None = None) -> Language:
    """Load a pipeline if need be, and make sure that it has a component that gives scores.

    A `uq_confidence` is added, in place, after each stock `ner` or `textcat` that lacks one. A
    `spancat` or `tagger` gets one only if it is the `component`, or if there is nothing else to
    score.
    """
    use_device(gpu)
    nlp = model if isinstance(model, Language) else _load(model)
    scored = {source.filed_under for source in sources_of(nlp).values()}
    readers = {name: stock_reader_for(pipe) for name, pipe in nlp.pipeline if name not in scored}
    stock = [name for name, reader in readers.items() if reader]
    usual = [name for name in stock if readers[name] in _ALWAYS_SCORED or name == component]
    for name in usual if usual or scored else stock:
        _add_confidence(nlp, name)
    if not sources_of(nlp):
        raise ValueError(
            f"None of {nlp.pipe_names} is a classifier, recogniser or tagger that spacy-uq knows. "
            'To score one, add uq_confidence with "component" and "reads", and save the pipeline.'
        )
    return nlp
