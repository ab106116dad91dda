"""Putting docs/results.md together from the sections that have been run."""

import importlib
import itertools
import json
import statistics
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from ..runs import ROOT, Workspace, write_whole

PAGE = ROOT / "docs" / "results.md"
# Each section's module, and the heading that it stands under.
SECTIONS = {
    "classifying": ("results.classifying", "Classifying"),
    "few_labels": ("results.few_labels", "Few labels"),
    "sequence": ("sequence", "Entities"),
    "init_config": ("results.init_config", "Entities"),
    "few_entities": ("results.few_entities", "Entities"),
    "labelling": ("results.labelling", "Labelling"),
    "promises": ("results.promises", "Promises"),
    "redaction": ("results.redaction", "Redaction"),
    "speeding_up": ("results.speeding_up", "Speeding up a large model"),
    "serving": ("results.serving", "Serving and monitoring"),
}
_OPENING = """\
# Results

This page measures each job beside a peer. [The papers' results](papers.md) have their own page.

## Method

```sh
python -m benchmarks results --data-dir DATA
```

That command writes this page. `DATA` holds the [corpora](../scripts/README.md#corpora). Finished
work is kept in `training/benchmarks/`, so an interrupted run carries on. Delete that folder after
changing the code.

Everything ran on one CPU thread, with spaCy {spacy} and torch {torch}. Unless a table says
otherwise, the processor was {hardware}. Speeds were taken while the machine was otherwise idle.
A ± gives the standard deviation over draws of the training data.

A promise is set on one sample, judged on fresh texts, and counted as **made/short/broken**. For
example, 200/20/2 means that 200 repeats made the promise. In 20 of them the fresh texts fell below
the level, and in 2 of those by more than their own sampling noise (a 95% interval). The default
`risk=0.1` lets one promise in ten be false. A refused promise counts as answering nothing.
"""
_OTHER_MACHINE = """\
That table is from another processor ({hardware}), so compare its
times and speeds only with each other.
"""


@dataclass(frozen=True)
class Section:
    markdown: str
    hardware: str  # A section that is run again later may run on another machine.


def module_of(section: str) -> ModuleType:
    return importlib.import_module(f"benchmarks.{SECTIONS[section][0]}")


def _path_of(workspace: Workspace, name: str) -> Path:
    return workspace.models / "results" / f"{name}.json"


def keep_section(workspace: Workspace, name: str, section: Section) -> None:
    write_whole(_path_of(workspace, name), json.dumps(asdict(section)))


def kept_sections(workspace: Workspace) -> dict[str, Section]:
    """Read each section that has been run, and name those that have not."""
    paths = {name: _path_of(workspace, name) for name in SECTIONS}
    if missing := [name for name, path in paths.items() if not path.exists()]:
        print(f"The page lacks these sections, which have not run: {missing}", file=sys.stderr)
    return {
        name: Section(**json.loads(path.read_text("utf-8")))
        for name, path in paths.items()
        if name not in missing
    }


def page_of(sections: Mapping[str, Section]) -> str:
    versions = {name: version(name).partition("+")[0] for name in ("spacy", "torch")}
    usual = statistics.mode(section.hardware for section in sections.values())
    parts = [_OPENING.format(hardware=usual, **versions)]
    present = (name for name in SECTIONS if name in sections)
    for heading, names in itertools.groupby(present, key=lambda name: SECTIONS[name][1]):
        parts.append(f"## {heading}")
        for section in (sections[name] for name in names):
            parts.append(section.markdown)
            if section.hardware != usual:
                parts.append(_OTHER_MACHINE.format(hardware=section.hardware))
    return "\n\n".join(part.strip() for part in parts) + "\n"
