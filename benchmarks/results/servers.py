"""Ways to serve a model. As a script, this loads one of them and answers one text.

Each way imports only what it needs, so that the script shows how long that way takes to start.
"""

import os
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
Server = Callable[[list[str]], Any]


def export(folder: Path) -> Server:
    classify = runpy.run_path(str(folder / "predict.py"))["Classifier"](folder)
    return lambda texts: list(map(classify, texts))


def pipeline(folder: Path) -> Server:
    import spacy

    nlp = spacy.load(folder)
    return lambda texts: [doc._.abstain for doc in nlp.pipe(texts)]


def onnx_encoder(folder: Path) -> Server:
    """An encoder that its publisher converted to 8 bits. It reads each text alone, unpadded."""
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "onnx" / "model_quantized.onnx", options)
    tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
    # From version 1 of tokenizers, only a compiled tokenizer can encode.
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def vector(text: str) -> Any:
        ids = np.array([[piece for piece in tokenizer.encode(text).ids if piece]])  # 0 is padding.
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return session.run(None, inputs)[0].mean(axis=1)

    return lambda texts: list(map(vector, texts))


if __name__ == "__main__":
    way = {each.__name__: each for each in (export, pipeline, onnx_encoder)}[sys.argv[1]]
    way(Path(sys.argv[2]))(["I was charged twice"])
