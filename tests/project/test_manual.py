"""The manual's links and its generated part. `make examples` runs its code."""

import re

import pytest

from scripts import command_reference
from spacy_uq.files.reader import FORMAT_NAMES

from ..support import ROOT

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL, ROOT / "assets/README.md", ROOT / "scripts/README.md"]
CODE = ["spacy_uq", "configs", "scripts", "benchmarks", "tests", "project.yml"]
SUFFIXES = {".py", ".cfg", ".yml", ".sh", ".html", ".js"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = [link for link in links(page) if not leads_somewhere(*link)]
    assert [f"{target.name}#{anchor}" for target, anchor in broken] == []


@pytest.mark.parametrize("place", CODE)
def test_pages_that_the_code_names_exist(place):
    files = [path for path in [ROOT / place, *(ROOT / place).rglob("*")] if path.suffix in SUFFIXES]
    broken = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in files
        for name, anchor in re.findall(r"\b(\w+/[\w-]+\.md)(?:#([\w-]+))?", path.read_text("utf-8"))
        if name.startswith(("docs/", "scripts/")) and not leads_somewhere(ROOT / name, anchor)
    ]
    assert files
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in MANUAL} <= {page for page, _ in links(ROOT / "README.md")}


def test_every_format_is_described():
    page = (ROOT / "docs/formats.md").read_text("utf-8")
    assert [name for name in FORMAT_NAMES if f"`{name}`" not in page] == []


def test_the_commands_options_are_current():
    page = command_reference.PAGE.read_text("utf-8")
    assert command_reference.generated() in page, "Run `python -m scripts.command_reference`."
