"""Train what a benchmark needs, and print its tables. Finished runs are kept and not repeated."""

import argparse
import importlib
import sys
import warnings
from pathlib import Path

import torch

from scripts.corpora import convert
from spacy_uq.files.rows import DataError
from spacy_uq.pipeline.storage.loading import use_device

from .runs import Workspace, write_whole
from .timing import hardware, threads

# Each is a module with CORPORA, train(workspace) and report(workspace).
BENCHMARKS = (
    "headline",
    "speed",
    "stages",
    "products",
    "scale",
    "limits",
    "classifiers",
    "few_labels",
    "few_promises",
    "multilabel",
    "few_entities",
    "entity_loop",
    "entity_encoders",
    "unlabelled",
    "labelling",
    "page",
    "stopping",
    "exports",
    "comparison",
    "uncertainty_sources",
    "sequence",
    "papers",
    "ablations",
    "promises",
    "thresholds",
    "hugging_face",
    "any_model",
    "redaction",
    "redaction_export",
    "two_models",
    "shift",
    "in_use",
    "shares",
    "reviewing",
    "command_line",
    "serving",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("--data-dir", default="", help="a subfolder a corpus (default: download)")
    parser.add_argument("--vectors", default="en_core_web_lg", help="a pipeline's name or path")
    parser.add_argument("--gpu", type=int, default=-1)
    args = parser.parse_args()
    use_device(args.gpu)
    warnings.filterwarnings("ignore", ".*max_length")  # the tables count the texts that are cut

    benchmark = importlib.import_module(f"benchmarks.{args.benchmark}")
    folders = Path("corpus"), Path("training/benchmarks")
    workspace = Workspace(*folders, args.vectors, args.gpu, args.data_dir)
    for corpus in benchmark.CORPORA:
        if not workspace.split(corpus, "test").exists():  # the split that is written last
            try:
                convert(corpus, args.data_dir, workspace.corpora / corpus)
            except DataError as error:
                sys.exit(str(error))
    with threads(1):
        benchmark.train(workspace)
    device = (
        torch.cuda.get_device_name(args.gpu) if args.gpu >= 0 else f"one thread of {hardware()}"
    )
    with threads(1):
        text = f"{benchmark.report(workspace)}\nMeasured on {device}.\n"
    write_whole(Path("metrics") / f"{args.benchmark}.md", text)
    print(text)


if __name__ == "__main__":
    main()
