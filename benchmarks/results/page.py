"""Putting docs/results.md together from the Markdown that each section has kept."""

import importlib
import itertools
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from ..runs import ROOT, Workspace
from ..timing import hardware

PAGE = ROOT / "docs" / "results.md"
# Each section's module, and the heading that it stands under.
SECTIONS = {
    "classifying": ("results.classifying", "Classifying"),
    "few_labels": ("results.few_labels", "Few labels"),
    "sequence": ("sequence", "Entities"),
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

Everything ran on one CPU thread ({hardware}), with spaCy {spacy} and torch {torch}. Speeds were
taken while the machine was otherwise idle. A ± gives the standard deviation over draws of the
training data.

A promise is set on one sample, judged on fresh texts, and counted as **made/short/broken**. For
example, 200/20/2 means that 200 repeats made the promise. In 20 of them the fresh texts fell below
the level, and in 2 of those by more than their own sampling noise (a 95% interval). The default
`risk=0.1` lets one promise in ten be false. A refused promise counts as answering nothing.
"""


def module_of(section: str) -> ModuleType:
    return importlib.import_module(f"benchmarks.{SECTIONS[section][0]}")


def path_of(workspace: Workspace, section: str) -> Path:
    return workspace.models / "results" / f"{section}.md"


def kept_sections(workspace: Workspace) -> dict[str, str]:
    """Read the Markdown of each section that has been run, and name those that have not."""
    paths = {section: path_of(workspace, section) for section in SECTIONS}
    if missing := [section for section, path in paths.items() if not path.exists()]:
        print(f"The page lacks these sections, which have not run: {missing}", file=sys.stderr)
    return {name: path.read_text("utf-8") for name, path in paths.items() if name not in missing}


def page_of(sections: Mapping[str, str]) -> str:
    versions = {name: version(name).partition("+")[0] for name in ("spacy", "torch")}
    parts = [_OPENING.format(hardware=hardware(), **versions)]
    present = (section for section in SECTIONS if section in sections)
    for heading, names in itertools.groupby(present, key=lambda section: SECTIONS[section][1]):
        parts += [f"## {heading}", *(sections[name] for name in names)]
    return "\n\n".join(part.strip() for part in parts) + "\n"
