"""The figures that several commands print, as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...report import cascade, wording


def table(rows: Sequence[Sequence[str]]) -> str:
    """Align the first column to the left, and the other columns to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in rows
    )


def figures_text(by_component: Mapping[str, wording.Figures], *, in_full: bool) -> str:
    """Describe `evaluate`'s figures. `in_full` adds the table of labels and the test of drift."""
    texts = []
    for name, figures in by_component.items():
        summary = "\n".join([wording.headline(figures), *wording.remarks(figures)])
        if not figures["texts"]:
            texts.append(f"{name}\n\n{summary}")
            continue
        parts = [
            f"{name}, on {figures['texts']:,} texts",
            summary,
            table(wording.measures(figures)),
            "\n".join(cascade.sentences(figures["cascade"])) if "cascade" in figures else "",
            "\n".join(wording.GLOSSARY),
            "\n".join(wording.verdicts(figures).values()),
        ]
        if in_full:
            parts += [table(wording.label_table(figures)), wording.drift(figures["drift"])]
        texts.append("\n\n".join(filter(None, parts)))
    return "\n".join(texts)


def summaries_text(summaries: Mapping[str, Any]) -> str:
    return "\n".join(f"{name}: {summary!r}" for name, summary in summaries.items())
