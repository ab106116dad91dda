"""What the page is sent, as JSON."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from ...files.labelled.docs import blank_pipeline
from .background import Background
from .desk import Desk, why_full
from .entries import SKIP, Entry

Json = dict[str, Any]
_NUMBER_KEYS = 9
_ROWS_A_LIST, _CHARACTERS_LISTED = 100, 300


class Views:
    def __init__(self, desk: Desk, background: Background, title: str) -> None:
        self._desk, self._background, self._title = desk, background, title
        self._tokenizer = blank_pipeline(desk.lang).tokenizer if desk.task == "ner" else None

    def status(self) -> Json:
        desk, background, now = self._desk, self._background, self._desk.now
        entries = now.entries.values()
        counts = Counter(label for entry in entries for label in entry.labels)
        given = [entry for entry in entries if entry.answer != SKIP]
        inboxes = Counter(entry.draw.inbox for entry in given if entry.draw)
        n_random, problems = inboxes.pop(desk.inbox.name, 0), [background.problem]
        if inboxes:
            problems.append(
                f"The inbox has changed. The {inboxes.total():,} random rows of the earlier one "
                "still train the model, but cannot carry a promise for this one."
            )
        return {
            "title": self._title,
            "task": desk.task,
            "precision": desk.settings.precision,
            "texts": len(desk.rows),
            "labels": [
                {"name": name, "description": description, "count": counts[name]}
                for name, description in now.labels.items()
            ],
            "given": len(given),
            "random": n_random,
            "skipped": len(entries) - len(given),
            "figures": asdict(background.figures),
            "is_current": background.fitted_on is now,
            "has_doubts": background.doubted_on is now,
            "has_hints": bool(background.hints),
            "activity": background.activity and background.activity._asdict(),
            "problem": " ".join(filter(None, problems)),
            "is_finishing": background.is_finishing,
            "finished": background.finished if background.finished_on is now else None,
        }

    def next(self) -> Json:
        desk = self._desk
        if (found := desk.current()) is not None:
            return {"card": self.card(*found), "status": self.status()}
        why = why_full(desk.now.entries.values(), desk.now.labels) or "Every text has been shown."
        return {"card": None, "why": why, "status": self.status()}

    def card(self, key: int, entry: Entry) -> Json:
        """A random row's card does not even hold the model's answer, which could sway the user."""
        labels, hint = self._desk.now.labels, self._background.hints.get(entry.text)
        suggestion, shortlist = None, []
        if hint and len(labels) > _NUMBER_KEYS:
            shortlist = [label for label in hint.shortlist if label in labels]
        if entry.draw:
            shortlist.sort(key=str.casefold)
        elif hint and entry.answer is None:
            suggested = entry.answered(hint.suggestion)
            suggestion = suggested.answer if labels.keys() >= set(suggested.labels) else None
        return {
            "key": key,
            "text": entry.text,
            "is_random": entry.draw is not None,
            "is_repeat": any(other.text == entry.text for other in self._desk.now.entries.values()),
            "answer": entry.answer,
            "suggestion": suggestion,
            "shortlist": shortlist,
            "words": self._words(entry.text),
        }

    def _words(self, text: str) -> list[tuple[int, int]]:
        """Where the model's own tokens start and end, so that it can learn each marked entity."""
        tokens = self._tokenizer(text) if self._tokenizer else ()
        return [(token.idx, token.idx + len(token)) for token in tokens if not token.is_space]

    def entries(self, search: str) -> Json:
        """The entries that match, with the likely mistakes first and then the latest."""
        now, background, words = self._desk.now, self._background, search.casefold().split()
        doubts = background.doubts if background.doubted_on is now else {}

        def matches(entry: Entry) -> bool:
            kinds = "random" if entry.draw else "picked", "skipped" if entry.answer == SKIP else ""
            searched = "\n".join([entry.text, *entry.labels, *kinds]).casefold()
            return all(word in searched for word in words)

        keys = [key for key in reversed(list(now.entries)) if matches(now.entries[key])]
        keys.sort(key=lambda key: -doubts[key].score if key in doubts else 1)
        rows = []
        for key in keys[:_ROWS_A_LIST]:
            entry = now.entries[key]
            row = {"key": key, "is_random": entry.draw is not None, "given": _in_words(entry)}
            if key in doubts:
                row["doubt"] = _in_words(entry.answered(doubts[key].suggestion))
            is_cut = len(entry.text) > _CHARACTERS_LISTED
            rows.append(row | {"text": entry.text[:_CHARACTERS_LISTED] + ("…" if is_cut else "")})
        return {"rows": rows, "total": len(keys), "has_doubts": background.doubted_on is now}


def _in_words(entry: Entry) -> str | None:
    """None if the text was skipped."""
    if entry.answer == SKIP:
        return None
    if entry.task == "ner":
        return ", ".join(f"{entry.text[start:end]} ({x})" for start, end, x in entry.answer)
    return ", ".join(entry.answer)
