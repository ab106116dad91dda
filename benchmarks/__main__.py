"""Run a benchmark, and write its page. Finished work is kept, and is not repeated."""

import argparse
import importlib
import sys
import warnings
from pathlib import Path
from types import ModuleType

import torch

from scripts.corpora import convert
from spacy_uq.files.rows import DataError
from spacy_uq.pipeline.storage.loading import use_device

from .results import page
from .runs import Workspace, write_whole
from .timing import hardware, threads

# These give the tables of docs/papers.md. Like each section of the results, each is a module with
# CORPORA, train(workspace) and report(workspace).
PAPERS = ("comparison", "uncertainty_sources", "papers", "ablations")


def _markdown_of(benchmark: ModuleType, workspace: Workspace) -> str:
    for corpus in benchmark.CORPORA:
        if not workspace.split(corpus, "test").exists():  # That split is written last.
            try:
                convert(corpus, workspace.data_dir, workspace.corpora / corpus)
            except DataError as error:
                sys.exit(str(error))
    with threads(1):
        benchmark.train(workspace)
        return benchmark.report(workspace)


def _write_results(workspace: Workspace, sections: list[str]) -> None:
    for section in sections:
        markdown = _markdown_of(page.module_of(section), workspace)
        page.keep_section(workspace, section, page.Section(markdown, hardware()))
    write_whole(page.PAGE, page.page_of(page.kept_sections(workspace)))
    print(f"Wrote {page.PAGE}")


def _print_tables(workspace: Workspace, name: str) -> None:
    tables = _markdown_of(importlib.import_module(f"benchmarks.{name}"), workspace)
    gpu = workspace.gpu
    device = torch.cuda.get_device_name(gpu) if gpu >= 0 else f"one thread of {hardware()}"
    text = f"{tables}\nMeasured on {device}.\n"
    write_whole(Path("metrics") / f"{name}.md", text)
    print(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("benchmark", choices=("results", *PAPERS))
    parser.add_argument("--data-dir", default="", help="has a folder for each corpus")
    parser.add_argument("--vectors", default="en_core_web_lg", help="a pipeline's name or path")
    parser.add_argument("--gpu", type=int, default=-1, help="for any benchmark but results")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=page.SECTIONS,
        help="run only these sections of the results, and take the others from earlier runs",
    )
    args = parser.parse_args()
    if args.benchmark == "results" and (args.gpu >= 0 or not args.data_dir):
        parser.error("results needs --data-dir, and runs only on a CPU.")
    if args.benchmark != "results" and args.only is not None:
        parser.error("Only results has sections for --only to choose from.")
    use_device(args.gpu)
    warnings.filterwarnings("ignore", ".*max_length")  # The tables count the texts that are cut.

    folders = Path("corpus"), Path("training/benchmarks")
    workspace = Workspace(*folders, args.vectors, args.gpu, args.data_dir)
    if args.benchmark == "results":
        _write_results(workspace, list(page.SECTIONS) if args.only is None else args.only)
    else:
        _print_tables(workspace, args.benchmark)


if __name__ == "__main__":
    main()
