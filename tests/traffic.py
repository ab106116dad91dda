"""Any amount of made-up traffic, for models that read their score off the text.

The text `billing s0.97 nbxf` is answered with billing, at 0.97. Text of an unknown kind is answered
wrongly, and with enough confidence to pass the threshold that the usual traffic sets.
"""

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Span
from spacy.training import Example

LABELS = ("billing", "refund", "delivery")


@Language.component("lookup")
def lookup(doc):
    words = doc.text.split()
    score = next((float(word[1:]) for word in words if word.startswith("s0.")), 0.5)
    top = words[0] if words and words[0] in LABELS else LABELS[0]
    doc.cats = {x: (1 + 2 * score) / 3 if x == top else (1 - score) / 3 for x in LABELS}
    return doc


@Language.component("misreads_odd_texts")
def misreads_odd_texts(doc):
    if "odd" in doc.text:
        doc.cats = dict(zip(doc.cats, np.roll(list(doc.cats.values()), 1).tolist(), strict=True))
    return doc


@Language.component("lookup_names")
def lookup_names(doc):
    found = [token for token in doc if token.text.startswith("N")]
    doc.spans["names"] = [Span(doc, token.i, token.i + 1, "NAME") for token in found]
    doc.spans["names"].attrs["scores"] = [int(token.text[1:]) / 10_000 for token in found]
    return doc


def _scored(name, reads):
    nlp = spacy.blank("en")
    nlp.add_pipe(name)
    nlp.add_pipe("uq_confidence", config={"component": name, "reads": reads})
    return nlp


def classifier():
    return _scored("lookup", "cats")


def recogniser():
    return _scored("lookup_names", "spans:names")


def _name(seed, i):
    """In letters, since texts that differ only in long numbers are near-copies."""
    return f"n{seed}x{i}".translate(str.maketrans("0123456789", "abcdefghij"))


def _draw(rng, unknown):
    """A score, whether the answer is right, and whether the text is of the unknown kind."""
    if rng.random() < unknown:
        return rng.uniform(0.4, 0.8), False, True
    score = rng.uniform(0.8, 0.9999) if rng.random() < 0.75 else rng.uniform(0.01, 0.8)
    return score, rng.random() < (0.99 if score > 0.4 else 0.4), False


def tickets(seed, count, unknown=0.0):
    rng, rows = np.random.default_rng(seed), []
    for i in range(count):
        (score, right, new), top = _draw(rng, unknown), rng.integers(3)
        label = "unknown" if new else LABELS[top if right else top - 1]
        rows.append(
            {"text": f"{LABELS[top]} s{score:.4f} {_name(seed, i)}{' odd' * new}", "label": label}
        )
    return rows


def sentences(seed, count, unknown=0.0):
    rng, rows = np.random.default_rng(seed), []
    for i in range(count):
        text, spans = _name(seed, i), []
        for score, right, _ in (_draw(rng, unknown) for _ in range(rng.integers(4))):
            text += f" and N{int(score * 10_000):04}"
            spans += [[len(text) - 5, len(text), "NAME"]] * right
        rows.append({"text": text, "spans": spans})
    return rows


def examples(nlp, rows):
    found = []
    for row in rows:
        reference = nlp.make_doc(row["text"])
        if "label" in row:
            reference.cats = {row["label"]: 1.0}
        if "spans" in row:
            reference.set_ents([reference.char_span(*span) for span in row["spans"]])
        found.append(Example(nlp.make_doc(row["text"]), reference))
    return found


def shown(nlp, rows):
    """The examples that reach a person."""
    docs = nlp.pipe(row["text"] for row in rows)
    due = [row for row, doc in zip(rows, docs, strict=True) if doc._.abstain or doc._.audit]
    return examples(nlp, due)
