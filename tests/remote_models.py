"""Components that stand for a remote model: they know the right answers, and may misbehave."""

import spacy
from spacy.language import Language

from .support import ENTITY_TYPES, INTENTS, ROWS

_ROWS = {row["text"]: row for row in ROWS}
_NAMES = {row["text"][s["start"] : s["end"]]: s["label"] for row in ROWS for s in row["spans"]}
FAULTS = ("raises", "silent", "returns nothing", "invents")


class Remote:
    """Its labels are the data's in lower case for entities, and in upper case for intents."""

    def __init__(self, entities):
        self.entities, self.calls, self.fault_on = entities, [], lambda text: None

    def __getstate__(self):
        return {"entities": self.entities}

    def __setstate__(self, state):
        self.__init__(**state)

    def __call__(self, doc):
        self.calls.append([token.text for token in doc])
        text = doc.text
        fault = self.fault_on(text)
        if fault == "raises":
            raise TimeoutError("no reply")
        if fault == "interrupts":
            raise KeyboardInterrupt
        if fault in ("silent", "returns nothing"):
            return doc if fault == "silent" else None
        if self.entities:
            places = ((text.find(name), name) for name in _NAMES if name in text)
            spans = (doc.char_span(at, at + len(x), _NAMES[x].lower()) for at, x in places)
            spans = spacy.util.filter_spans(filter(None, spans))
            spans = [doc.char_span(0, len(text), "nonsense")] if fault else spans
            doc.spans["found"] = spans
            doc.spans["found"].attrs["scores"] = [0.9] * len(spans)
        else:
            label = _ROWS.get(text, ROWS[0])["label"].upper()
            doc.cats = {"nonsense" if fault else label: 1.0}
        return doc


@Language.factory("remote", default_config={"entities": False})
def make_remote(nlp, name, entities):
    return Remote(entities)


def remote(entities):
    """The pipeline, its component, and the map from its labels to the data's."""
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("remote", config={"entities": entities})
    names = {x.lower(): x for x in ENTITY_TYPES} if entities else {x.upper(): x for x in INTENTS}
    reads = "spans:found" if entities else "cats"
    config = {"component": "remote", "reads": reads, "labels": list(names), "probe": False}
    nlp.add_pipe("uq_confidence", config=config)
    return nlp, pipe, names
