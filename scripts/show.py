"""End the demo: print sure and unsure predictions, and then a promise at work."""

import argparse
from pathlib import Path
from textwrap import shorten

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin

from .corpora import top_label

_SHOWN = 3


def _show_intents(nlp: Language, texts: list[str]) -> None:
    docs = sorted(nlp.pipe(texts), key=lambda doc: doc._.uncertainty)
    for title, some in (("Sure intents", docs[:_SHOWN]), ("Unsure intents", docs[-_SHOWN:])):
        print(f"\n{title} (confidence, uncertainty in nats)")
        for doc in some:
            scores = f"{doc._.confidence:.2f}  {doc._.uncertainty:.2f}"
            print(f"  {scores}  {top_label(doc):<12}  {shorten(doc.text, 70)}")


def _show_entities(nlp: Language, texts: list[str]) -> None:
    ents = sorted((e for doc in nlp.pipe(texts) for e in doc.ents), key=lambda e: -e._.confidence)
    for title, chosen in (("Sure entities", ents[:_SHOWN]), ("Unsure entities", ents[-_SHOWN:])):
        print(f"\n{title} (confidence)")
        for ent in chosen:
            before = ent.doc[max(ent.start - 4, 0) : ent.start]
            after = ent.doc[ent.end : ent.end + 4]
            print(f"  {ent._.confidence:.2f}  {ent.label_:<9} {before} [{ent}] {after}")


def _show_promise(nlp: Language, precision: float, labelled: list[Doc]) -> None:
    truth = {doc.text: top_label(doc) for doc in labelled}
    docs = list(nlp.pipe(truth))
    print(f"\nThe promise: on average, at least {precision:.0%} of the answers are right.")
    for title, some in (
        ("Answered", [doc for doc in docs if doc._.abstain is False]),
        ("Abstained on", [doc for doc in docs if doc._.abstain is not False]),
    ):
        right = sum(top_label(doc) == truth[doc.text] for doc in some)
        print(f"\n{title} {len(some)} of {len(docs)} new messages. Its label is right for {right}.")
        for doc in some[:_SHOWN]:
            print(f"  {doc._.confidence:.2f}  {top_label(doc):<12}  {shorten(doc.text, 70)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("textcat", "ner", "promised", "data"):
        parser.add_argument(name, type=Path)
    parser.add_argument("precision", type=float, help="the level that `promised` was trained to")
    args = parser.parse_args()
    textcat = spacy.load(args.textcat)
    labelled = list(DocBin().from_disk(args.data).get_docs(textcat.vocab))
    texts = [doc.text for doc in labelled]
    _show_intents(textcat, texts)
    _show_entities(spacy.load(args.ner), texts)
    _show_promise(spacy.load(args.promised), args.precision, labelled)


if __name__ == "__main__":
    main()
