"""Classify texts with the model in this folder. It needs only onnxruntime, tokenizers and numpy.

    python predict.py < texts.txt    # Reads a UTF-8 text a line, and writes a JSON line for each.

    from predict import Classifier
    Classifier()("I was charged twice")

Act on an answer only if its `abstain` is false. Null means that no promise covers the answer.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

# Without this, ONNX Runtime reports its use to Microsoft. It must be set before the import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

ABSTAIN = {1: True, 0: False, -1: None}


class Classifier:
    """Each call uses one core, and threads may share a classifier."""

    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(
            Path(folder, "model.onnx"), options, providers=["CPUExecutionProvider"]
        )
        self.names = [output.name for output in self.session.get_outputs()]
        tokenizer: Any = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
        # From version 1 of tokenizers, only a compiled tokenizer can encode.
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        sample = self.session.get_modelmeta().custom_metadata_map
        if list(self.tokenizer.encode(sample["text"]).ids) != json.loads(sample["input_ids"]):
            raise ValueError(
                "The tokenizer does not give the pieces that model.onnx was checked with. Use the "
                f"tokenizer.json of the same export, with tokenizers {sample['tokenizers']}."
            )

    def __call__(self, text: str) -> dict[str, Any]:
        ids = np.array(self.tokenizer.encode(text).ids, np.int64)
        outputs = self.session.run(None, {"input_ids": ids})
        found = {name: value.tolist() for name, value in zip(self.names, outputs, strict=True)}
        label = "labels" if "labels" in found else "label"
        answer = {
            label: found[label],
            "confidence": found["confidence"],
            "abstain": ABSTAIN[found["abstain"]],
            "label_set": found.get("label_set") if found["calibrated"] else None,
            "novelty": found.get("novelty"),
        }
        return answer if text else dict.fromkeys(answer)  # An empty text gets no answer.


def main() -> None:
    if len(sys.argv) > 1:
        sys.exit(__doc__)
    classify = Classifier()
    for number, line in enumerate(sys.stdin.buffer, start=1):
        try:
            text = line.decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            sys.exit(f"Line {number} of standard input is not UTF-8. Save the texts as UTF-8.")
        try:
            print(json.dumps(classify(text)), flush=True)
        except BrokenPipeError:  # The reader, such as `head`, has had enough.
            os._exit(0)


if __name__ == "__main__":
    main()
