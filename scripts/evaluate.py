"""Score a pipeline on test data. `spacy evaluate` prints no calibration error or error AUROC."""

import argparse
from pathlib import Path

import spacy
import srsly
from spacy.training import Corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "data", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--gpu", type=int, default=-1)
    args = parser.parse_args()
    if args.gpu >= 0:
        spacy.require_gpu(args.gpu)
    nlp = spacy.load(args.model)
    scores = nlp.evaluate(list(Corpus(args.data)(nlp)))
    args.output.parent.mkdir(parents=True, exist_ok=True)
    srsly.write_json(args.output, scores)
    for key, weight in nlp.config["training"]["score_weights"].items():
        if weight is not None and scores.get(key) is not None:
            print(f"{key:<18}{scores[key]:.3f}")


if __name__ == "__main__":
    main()
