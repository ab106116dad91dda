"""Times pipelines on request, in a process of its own: a line of JSON in, and one out.

The release's Python runs this file too, so it imports nothing of ours that the release lacks.
"""

import functools
import gc
import json
import sys
import time
from collections import deque
from importlib.resources import files
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example

import spacy_uq
from spacy_uq.models import cache, words

SHORT_TEXT, _SHORT_TEXTS = 15, 400


@functools.cache
def _docs(path: str, unit: str) -> list[Doc]:
    """`unit` is "docs", "sentences", "short", or a number of Docs."""
    if unit == "docs":
        return list(DocBin().from_disk(path).get_docs(spacy.blank("en").vocab))
    whole = _docs(path, "docs")
    if unit.isdigit():
        return whole[: int(unit)]
    spans = [s for d in whole for s in (d.sents if d.has_annotation("SENT_START") else [d[:]])]
    if unit == "short":
        spans = [span[:SHORT_TEXT] for span in spans if len(span) >= SHORT_TEXT][:_SHORT_TEXTS]
    return [span.as_doc() for span in spans]


@functools.cache
def _inputs(path: str, unit: str) -> list[tuple[str, dict[str, Any]]]:
    return [(doc.text, _tokens_of(doc)) for doc in _docs(path, unit)]


def _tokens_of(doc: Doc) -> dict[str, Any]:
    return {
        "words": [token.text for token in doc],
        "spaces": [bool(token.whitespace_) for token in doc],
        "sent_starts": [token.is_sent_start for token in doc],
    }


class Stopwatch:
    def __init__(self) -> None:
        self._pipelines: dict[str, Language] = {}
        self._caches: list[Any] = []

    def _loaded(self, model: str, inputs: list) -> Language:
        if model not in self._pipelines:
            nlp = self._pipelines[model] = spacy.load(model)
            deque(nlp.pipe(text for text, _ in inputs[:20]), 0)
            gc.unfreeze()
            self._caches = [x for x in gc.get_objects() if type(x) is cache.WordCache]
        gc.collect()
        gc.freeze()  # or each collection would walk the corpora and the other models
        return self._pipelines[model]

    def _forget_words(self, nlp: Any) -> None:
        """Timing the same texts again must not profit from having seen their words."""
        nlp.tokenizer._flush_cache()
        for one in self._caches:
            one.clear()
        for name in ("_subwords_of", "_shape_of"):
            if hasattr(words, name):
                getattr(words, name).cache_clear()

    def time(self, model: str, corpus: str, unit: str, raw: bool) -> dict[str, Any]:
        """Of `nlp.pipe` over the corpus or, for short texts, of each call of `nlp`."""
        inputs = _inputs(corpus, unit)
        nlp = self._loaded(model, inputs)
        given: list[Any] = [text if raw else Doc(nlp.vocab, **tokens) for text, tokens in inputs]
        self._forget_words(nlp)
        seconds = []
        calls: list[Any] = given if unit == "short" else [given]
        for one in calls:
            started = time.perf_counter()
            nlp(one) if unit == "short" else deque(nlp.pipe(one, batch_size=256), 0)
            seconds.append(time.perf_counter() - started)
        return {"seconds": seconds, "words": sum(len(tokens["words"]) for _, tokens in inputs)}

    def adopt(
        self, config: str, trained: str, dev: str, n_docs: int, promises: dict, output: str
    ) -> None:
        """Save a pipeline of this version's own, with the weights that a later one has trained."""
        settings = spacy.util.load_config(Path(str(files("spacy_uq.configs") / config)))
        nlp = spacy.util.load_model_from_config(settings, auto_fill=True)
        nlp.vocab.from_disk(Path(trained, "vocab"))
        pipe: Any = nlp.pipeline[0][1]
        saved = json.loads(Path(trained, pipe.name, "cfg").read_text("utf-8"))
        pipe.cfg.update({key: saved[key] for key in ("labels", "threshold") if key in saved})
        pipe.model.from_disk(Path(trained, pipe.name, "model"))
        docs = _docs(dev, "docs")[:n_docs]
        examples = [Example(Doc(nlp.vocab, **_tokens_of(doc)), doc) for doc in docs]
        spacy_uq.calibrate(nlp, examples, **promises)
        nlp.to_disk(output)


if __name__ == "__main__":
    if (gpu := int(sys.argv[1])) >= 0:
        spacy.require_gpu(gpu)
    stopwatch = Stopwatch()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(stopwatch, method)(**arguments)), flush=True)
