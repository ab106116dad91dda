"""Save the pipelines of a `spacy train` run again, without the words of the training texts."""

import argparse
from pathlib import Path

import spacy

import spacy_uq

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the folder that holds model-best and model-last")
    run = parser.parse_args().run
    for name in ("model-best", "model-last"):
        spacy_uq.save(spacy.load(run / name), run / name)
