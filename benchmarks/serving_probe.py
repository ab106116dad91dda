"""Time a way of serving a classifier: one round, printed as JSON, for each line of standard input.

It imports nothing from this project, so that each way can run in an environment of its own.
"""

import argparse
import csv
import json
import os
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
Classify = Callable[[list[str]], Any]
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_SINGLES = 50


def pipeline(folder: Path) -> Classify:
    import spacy

    nlp = spacy.load(folder)
    return lambda texts: [doc._.abstain for doc in nlp.pipe(texts)]


def export(folder: Path) -> Classify:
    classify = runpy.run_path(str(folder / "predict.py"))["Classifier"](folder)
    return lambda texts: [classify(text)["abstain"] for text in texts]


def peer(folder: Path, file: str = "model.onnx") -> Classify:
    """sentence-transformers on ONNX Runtime, and a logistic head that is fitted at first use."""
    import joblib
    import onnxruntime
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    settings = {"session_options": options, "file_name": f"onnx/{file}"}
    encoder = SentenceTransformer(str(folder), backend="onnx", model_kwargs=settings)
    if not (saved := folder / "head.joblib").exists():
        with (folder / "rows.csv").open(encoding="utf-8", newline="") as stream:
            texts, labels = zip(*list(csv.reader(stream))[1:], strict=True)
        joblib.dump(LogisticRegression(C=100).fit(encoder.encode(list(texts)), labels), saved)
    head = joblib.load(saved)
    return lambda texts: head.predict_proba(encoder.encode(texts))


def peer_in_8_bits(folder: Path) -> Classify:
    return peer(folder, "model_quint8_avx2.onnx")


def prepare_peer(folder: Path) -> Classify:
    """Convert the encoder as sentence-transformers' manual says to, in floats and in 8 bits."""
    import sentence_transformers

    encoder = sentence_transformers.SentenceTransformer(_ENCODER, backend="onnx")
    encoder.save_pretrained(str(folder))
    sentence_transformers.export_dynamic_quantized_onnx_model(encoder, "avx2", str(folder))
    return peer(folder)


def main() -> None:
    ways: dict[str, Callable[[Path], Classify]] = {
        way.__name__: way for way in (pipeline, export, peer, peer_in_8_bits, prepare_peer)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=ways)
    parser.add_argument("folder", type=Path)
    parser.add_argument("texts", type=Path, nargs="?", help="a text a line (default: answer one)")
    args = parser.parse_args()
    classify = ways[args.way](args.folder)

    def seconds(batch: list[str]) -> float:
        started = time.process_time()
        classify(batch)
        return time.process_time() - started

    seconds(["I was charged twice"])
    for _ in sys.stdin if args.texts else ():
        texts = args.texts.read_text("utf-8").splitlines()
        rate = len(texts) / seconds(texts)
        single = statistics.median(seconds([text]) for text in texts[:_SINGLES])
        print(json.dumps({"texts_a_second": rate, "single_ms": 1000 * single}), flush=True)


if __name__ == "__main__":
    main()
