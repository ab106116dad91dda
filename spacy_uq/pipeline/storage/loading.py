"""Opening a pipeline so that it gives scores, whether it is ours or stock spaCy's."""

import importlib.util
import logging
from pathlib import Path

import spacy
import torch
from spacy.language import Language

from ..components.confidence import reader_for
from ..sources.protocol import sources_of

ModelLike = str | Path | Language


def use_device(gpu: int) -> None:
    if gpu < 0:
        return
    if gpu >= (count := torch.cuda.device_count()):
        raise ValueError(f"GPU {gpu} was asked for, but torch finds {count} CUDA devices.")
    if importlib.util.find_spec("cupy") is None:
        raise ImportError("spaCy needs CuPy to use a GPU: install spacy-uq with its 'gpu' extra.")
    spacy.require_gpu(gpu)


def _load(model: str | Path) -> Language:
    if (Path(model) / "config.cfg").is_file():
        return spacy.load(Path(model))
    if str(model) in spacy.util.get_installed_models():
        return spacy.load(model)
    raise FileNotFoundError(f"{model} is not a pipeline's folder, or an installed pipeline.")


def open_pipeline(model: ModelLike, gpu: int = -1) -> Language:
    """A stock `ner` or `textcat` that has no `uq_confidence` gets one, in place."""
    use_device(gpu)
    nlp = model if isinstance(model, Language) else _load(model)
    scored = {source.filed_under for source in sources_of(nlp).values()}
    for name, pipe in nlp.pipeline:
        if reader_for(pipe) and name not in scored:
            ours = f"uq_confidence_{name}" if nlp.has_pipe("uq_confidence") else "uq_confidence"
            nlp.add_pipe("uq_confidence", ours, after=name, config={"component": name})
            logging.getLogger("spacy_uq").info(
                f"Added {ours}, to score the stock component {name}."
            )
    if not sources_of(nlp):
        raise ValueError(f"None of {nlp.pipe_names} is a classifier, recogniser or uanet_tagger.")
    return nlp
