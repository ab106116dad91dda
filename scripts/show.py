"""Print the surest and the least sure predictions on held-out texts."""

import argparse
from pathlib import Path
from textwrap import shorten

import spacy
from spacy.tokens import DocBin

from .corpora import top_label

_SHOWN = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("textcat", "ner", "data"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    textcat, ner = spacy.load(args.textcat), spacy.load(args.ner)
    texts = [doc.text for doc in DocBin().from_disk(args.data).get_docs(textcat.vocab)]

    docs = sorted(textcat.pipe(texts), key=lambda doc: doc._.uncertainty)
    for title, some in (("Sure intents", docs[:_SHOWN]), ("Unsure intents", docs[-_SHOWN:])):
        print(f"\n{title} (confidence, uncertainty in nats)")
        for doc in some:
            scores = f"{doc._.confidence:.2f}  {doc._.uncertainty:.2f}"
            print(f"  {scores}  {top_label(doc):<12}  {shorten(doc.text, 70)}")

    ents = sorted((e for doc in ner.pipe(texts) for e in doc.ents), key=lambda e: -e._.confidence)
    for title, chosen in (("Sure entities", ents[:_SHOWN]), ("Unsure entities", ents[-_SHOWN:])):
        print(f"\n{title} (confidence)")
        for ent in chosen:
            before, after = (
                ent.doc[max(ent.start - 4, 0) : ent.start],
                ent.doc[ent.end : ent.end + 4],
            )
            print(f"  {ent._.confidence:.2f}  {ent.label_:<9} {before} [{ent}] {after}")


if __name__ == "__main__":
    main()
