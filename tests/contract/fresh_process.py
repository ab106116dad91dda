"""Run as a script by `test_imports.py`: uses of spacy-uq in a process that has imported none of it.

Importing spaCy takes seconds. So it is imported once, and each use runs in a fork of this process.
"""

import gc
import json
import multiprocessing
import pickle
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path


def in_a_fork(use, *arguments):
    assert not [name for name in sys.modules if name.startswith("spacy_uq")]
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(use, *arguments).result()


def bare_import():
    import spacy_uq  # noqa: F401

    return list(sys.modules)


def factories_of(nlp):
    return list(filter(nlp.has_factory, ["uq_textcat", "uq_confidence", "uq_cascade"]))


def blank_pipeline():
    before = set(sys.modules)
    nlp = spacy.blank("en")
    return {"imported": list(sys.modules.keys() - before), "factories": factories_of(nlp)}


def answers(docs):
    return [{"uq": doc._.uq, "redactions": doc._.redactions} for doc in docs]


def saved_pipeline(path, texts):
    warnings.filterwarnings("error", ".*calibrated with")
    return answers(spacy.load(path).pipe(texts))


def pickled_pipeline(path, texts):
    nlp = pickle.loads(path.read_bytes())
    return {"answers": answers(nlp.pipe(texts)), "factories": factories_of(nlp)}


def saved_docs(path):
    import spacy_uq

    spacy_uq.register_extensions()
    return answers(spacy.tokens.DocBin().from_disk(path).get_docs(spacy.vocab.Vocab()))


def error_without_transformers(configs):
    """Build each config that needs no extra, and then an architecture that does need one."""
    for name in ("spacy_transformers", "transformers"):
        assert name not in sys.modules
        sys.modules[name] = None  # Importing it now fails.
    installed = metadata.distributions
    metadata.distributions = lambda **kw: (
        package for package in installed(**kw) if "transformers" not in package.name
    )
    for path in configs.rglob("*.cfg"):
        if "_trf" not in path.name:
            spacy.util.load_model_from_config(spacy.util.load_config(path), auto_fill=True)
    try:
        spacy.registry.architectures.get("spacy-uq.FrozenSentenceEncoder.v1")("some/model")
    except ImportError as error:
        return str(error)


if __name__ == "__main__":
    gc.disable()
    saved, scratch, texts = Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3])
    results = {"import": in_a_fork(bare_import)}
    import spacy

    results["blank"] = in_a_fork(blank_pipeline)
    for name in ("redaction", "uq_cascade-ner"):
        results[name] = in_a_fork(saved_pipeline, saved / name, texts)
    results["pickle"] = in_a_fork(pickled_pipeline, scratch / "nlp.pickle", texts)
    results["docs"] = in_a_fork(saved_docs, scratch / "docs.spacy")
    results["no extra"] = in_a_fork(error_without_transformers, Path(sys.argv[4]))
    (scratch / "results.json").write_text(json.dumps(results))
