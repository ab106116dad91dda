"""Convert a corpus to `train.spacy`, `dev.spacy` and `test.spacy`."""

import argparse
import csv
import io
import json
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin

from . import formats
from .downloads import download
from .formats import CorpusError, read_text, to_docs

Splits = dict[str, list[Doc]]
SPLITS = ("train", "dev", "test")
AG_NEWS = ["World", "Sports", "Business", "Sci/Tech"]
YELP = ["negative", "positive"]
DBPEDIA = [
    "Company", "EducationalInstitution", "Artist", "Athlete", "OfficeHolder",
    "MeanOfTransportation", "Building", "NaturalPlace", "Village", "Animal", "Plant", "Album",
    "Film", "WrittenWork",
]  # fmt: skip


def top_label(doc: Doc) -> str:
    return max(doc.cats, key=doc.cats.__getitem__)


def hold_out(docs: Sequence[Doc], share: float) -> tuple[list[Doc], list[Doc]]:
    """The rest, and a seeded `share` of each label's Docs."""
    by_label = defaultdict(list)
    for i, doc in enumerate(docs):
        by_label[top_label(doc)].append(i)
    rng = random.Random(0)
    held = {i for group in by_label.values() for i in rng.sample(group, round(share * len(group)))}
    return [d for i, d in enumerate(docs) if i not in held], [docs[i] for i in sorted(held)]


def _categorised(nlp: Language, text: str, true: Iterable[str], labels: Iterable[str]) -> Doc:
    doc = nlp.make_doc(text)
    doc.cats = dict.fromkeys(labels, 0.0) | dict.fromkeys(true, 1.0)
    return doc


def _rows(path: Path, delimiter: str, width: int) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(read_text(path)), delimiter=delimiter)
    for row in reader:
        place = f"{path}, line {reader.line_num}"
        if any(row) and len(row) != width:
            raise CorpusError(f"{place}: expected {width} columns, found {len(row)}")
        if any(row):
            yield place, row


def _label(number: str, labels: Sequence[str], first: int, place: str) -> str:
    if not number.isdecimal() or not 0 <= int(number) - first < len(labels):
        last = first + len(labels) - 1
        raise CorpusError(f"{place}: the class {number!r} is not a number from {first} to {last}")
    return labels[int(number) - first]


def _zhang(nlp: Language, folder: Path, *, labels: list[str], columns: list[int]) -> Splits:
    """The CSV files of Zhang, Zhao and LeCun: a class number, then the text columns."""

    def read(name: str) -> list[Doc]:
        docs = []
        for place, row in _rows(folder / name, ",", max(columns) + 1):
            # These files escape line breaks with backslashes.
            text = " ".join(row[i] for i in columns).replace("\\n", " ").replace("\\", " ")
            label = _label(row[0], labels, 1, place)
            docs.append(_categorised(nlp, " ".join(text.split()), [label], labels))
        return docs

    train, dev = hold_out(read("train.csv"), 0.2)
    return {"train": train, "dev": dev, "test": read("test.csv")}


def _clinc(nlp: Language, folder: Path) -> Splits:
    path = folder / "data_full.json"
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise CorpusError(f"{path}: {error}") from None
    labels = sorted({label for _, label in data["train"]})
    out_of_scope = [nlp.make_doc(text) for text, _ in data.get("oos_test", ())]
    return ({"out_of_scope": out_of_scope} if out_of_scope else {}) | {
        split: [_categorised(nlp, text, [label], labels) for text, label in data[key]]
        for split, key in zip(SPLITS, ("train", "val", "test"), strict=True)
    }


def _goemotions(nlp: Language, folder: Path) -> Splits:
    labels = read_text(folder / "emotions.txt").split()
    return {
        split: [
            _categorised(nlp, text, [_label(i, labels, 0, place) for i in ids.split(",")], labels)
            for place, (text, ids, _) in _rows(folder / f"{split}.tsv", "\t", 3)
        ]
        for split in SPLITS
    }


def _conll(nlp: Language, folder: Path, *, by_sentence: bool) -> Splits:
    splits = {}
    for split in SPLITS:
        articles = formats.read_conll(folder / f"{split}.conll")
        if by_sentence:
            articles = [[sentence] for article in articles for sentence in article]
        splits[split] = to_docs(nlp.vocab, articles, entities=True)
    return splits


def _wikigold(nlp: Language, folder: Path) -> Splits:
    return {"test": to_docs(nlp.vocab, formats.read_conll(folder / "all.conll"), entities=True)}


def _ewt(nlp: Language, folder: Path) -> Splits:
    return {
        split: to_docs(nlp.vocab, formats.read_conllu(folder / f"{split}.conllu"), entities=False)
        for split in SPLITS
    }


def _files(folder: Path, patterns: Iterable[str]) -> list[Path]:
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    if not paths:
        raise CorpusError(f"{folder}: no file matches {' or '.join(patterns)}")
    return paths


def _ontonotes(nlp: Language, folder: Path) -> Splits:
    splits = {}
    for split, name in zip(SPLITS, ("train", "development", "test"), strict=True):
        paths = _files(folder, [f"{name}/**/*gold_conll"])
        # The New Testament part has no entity annotation, so it would teach false negatives.
        paths = [path for path in paths if "pt" not in path.relative_to(folder).parts]
        articles = (article for path in paths for article in formats.read_ontonotes(path))
        splits[split] = to_docs(nlp.vocab, articles, entities=True)
    return splits


def _wsj(nlp: Language, folder: Path) -> Splits:
    splits = {}
    for split, sections in zip(SPLITS, (range(19), range(19, 22), range(22, 25)), strict=True):
        paths = _files(folder, [f"{section:02}/*.mrg" for section in sections])
        articles = (article for path in paths for article in formats.read_treebank(path))
        splits[split] = to_docs(nlp.vocab, articles, entities=False)
    return splits


def _support(nlp: Language, folder: Path) -> Splits:
    path, docs = folder / "support.jsonl", []
    for number, line in formats.numbered_lines(path):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            doc = _categorised(nlp, row["text"], [row["label"]], [])
            spans = [doc.char_span(s["start"], s["end"], s["label"]) for s in row.get("spans", [])]
            if any(span is None for span in spans):
                raise ValueError("a span starts or ends inside a token")
            doc.set_ents([span for span in spans if span is not None])
        except KeyError as error:
            raise CorpusError(f"{path}, line {number}: the key {error} is missing") from None
        except (ValueError, TypeError) as error:
            raise CorpusError(f"{path}, line {number}: {error}") from None
        docs.append(doc)
    absent = dict.fromkeys(sorted({top_label(doc) for doc in docs}), 0.0)
    for doc in docs:
        doc.cats = absent | doc.cats
    rest, test = hold_out(docs, 0.12)
    train, dev = hold_out(rest, 0.15)
    return {"train": train, "dev": dev, "test": test}


CORPORA: dict[str, Callable[[Language, Path], Splits]] = {
    "assets": _support,
    "ag_news": partial(_zhang, labels=AG_NEWS, columns=[1, 2]),
    "dbpedia": partial(_zhang, labels=DBPEDIA, columns=[2]),
    "yelp_polarity": partial(_zhang, labels=YELP, columns=[1]),
    "clinc150": _clinc,
    "goemotions": _goemotions,
    "conll2003": partial(_conll, by_sentence=False),
    "wnut17": partial(_conll, by_sentence=True),
    "wikigold": _wikigold,
    "ud_english_ewt": _ewt,
    "ontonotes": _ontonotes,
    "wsj": _wsj,
}


def write_splits(splits: Splits, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    for split, docs in splits.items():
        unfinished = output / f"{split}.part"
        DocBin(["ORTH", "TAG", "SENT_START", "ENT_IOB", "ENT_TYPE"], docs=docs).to_disk(unfinished)
        unfinished.replace(output / f"{split}.spacy")
        print(f"{output / split}.spacy: {len(docs):,} Docs", file=sys.stderr)


def convert(corpus: str, data_dir: str, output: Path) -> None:
    """Convert `data_dir/corpus`, or a fresh download of the corpus if `data_dir` is empty."""
    folder = Path(data_dir or "downloads") / corpus
    if not data_dir:
        download(corpus, folder)
    splits = CORPORA[corpus](spacy.blank("en"), folder)
    for split, docs in splits.items():
        if not docs:
            raise CorpusError(f"The {split} split of {folder} is empty")
    write_splits(splits, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("output", type=Path)
    parser.add_argument("--data-dir", default="", help="holds a folder named after the corpus")
    args = parser.parse_args()
    try:
        convert(args.corpus, args.data_dir, args.output)
    except CorpusError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
