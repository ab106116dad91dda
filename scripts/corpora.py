"""Convert a corpus to `train.spacy`, `dev.spacy` and `test.spacy`."""

import argparse
import json
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from spacy_uq.core.predictions import Task
from spacy_uq.files.formats import delimited
from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.labelled.docs import reference_doc, to_docbin
from spacy_uq.files.read.tags import to_row
from spacy_uq.files.rows import DataError
from spacy_uq.files.write.output import Output

from . import formats
from .downloads import download
from .formats import open_text, plain_or_gzipped, read_text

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
    with open_text(path) as text:
        for row in delimited.cells(text, delimited.Dialect(delimiter, width, padded=False)):
            if row.filled and len(row.values) != width:
                raise DataError(f"{row.place}: expected {width} columns, found {len(row.values)}")
            if row.filled:
                yield row.place, row.values


def _read(nlp: Language, path: Path, form: str, task: Task) -> list[Doc]:
    data = LabelledFile(plain_or_gzipped(path), {"format": form}).dataset(task)
    return list(data.references(nlp))


def _label(number: str, labels: Sequence[str], first: int, place: str) -> str:
    if not number.isdecimal() or not 0 <= int(number) - first < len(labels):
        last = first + len(labels) - 1
        raise DataError(f"{place}: the class {number!r} is not a number from {first} to {last}")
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


def _intents(nlp: Language, path: Path, labels: Iterable[str]) -> list[Doc]:
    _, *rows = (values for _, values in _rows(path, ",", 2))
    return [_categorised(nlp, text, [label], labels) for text, label in rows]


def _few_shot(nlp: Language, folder: Path, labels: Iterable[str]) -> Splits:
    """The published files of 5 and 10 texts a label, if the folder has them."""
    names = sorted(path.name.partition(".")[0] for path in folder.glob("train_*.csv*"))
    return {name: _intents(nlp, folder / f"{name}.csv", labels) for name in names}


def _hwu(nlp: Language, folder: Path) -> Splits:
    labels = sorted({top_label(doc) for doc in _intents(nlp, folder / "train.csv", ())})
    splits = {split: _intents(nlp, folder / f"{split}.csv", labels) for split in SPLITS}
    return _few_shot(nlp, folder, labels) | splits


def _germeval(nlp: Language, folder: Path) -> Splits:
    def read(name: str) -> list[Doc]:  # the files have no quoting
        rows = (line.split("\t") for line in read_text(folder / name).split("\n") if line)
        return [_categorised(nlp, text, [label], ["OFFENSE", "OTHER"]) for text, label, _ in rows]

    return {"train": read("train.tsv"), "test": read("test.tsv")}


def _clinc(nlp: Language, folder: Path) -> Splits:
    path = folder / "data_full.json"
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise DataError(f"{path}: {error}") from None
    labels = sorted({label for _, label in data["train"]})
    out_of_scope = [nlp.make_doc(text) for text, _ in data.get("oos_test", ())]
    extra = _few_shot(nlp, folder, labels) | (
        {"out_of_scope": out_of_scope} if out_of_scope else {}
    )
    return extra | {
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


def _conll(nlp: Language, folder: Path) -> Splits:
    return {split: _read(nlp, folder / f"{split}.conll", "conll", "ner") for split in SPLITS}


def _conll_spanish(nlp: Language, folder: Path) -> Splits:
    files = {"dev": "esp.testa", "test": "esp.testb"}
    return {split: _read(nlp, folder / name, "conll", "ner") for split, name in files.items()}


def _wikigold(nlp: Language, folder: Path) -> Splits:
    return {"test": _read(nlp, folder / "all.conll", "conll", "ner")}


def _tab(nlp: Language, folder: Path) -> Splits:
    return {"test": _read(nlp, folder / "documents.jsonl", "jsonl", "ner")}


def _ewt(nlp: Language, folder: Path) -> Splits:
    return {split: _read(nlp, folder / f"{split}.conllu", "conllu", "tagger") for split in SPLITS}


def _files(folder: Path, patterns: Iterable[str]) -> list[Path]:
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    if not paths:
        raise DataError(f"{folder}: no file matches {' or '.join(patterns)}")
    return paths


def _ontonotes(nlp: Language, folder: Path) -> Splits:
    splits = {}
    for split, name in zip(SPLITS, ("train", "development", "test"), strict=True):
        paths = _files(folder, [f"{name}/**/*gold_conll"])
        # The New Testament part has no entity annotation, so it would teach false negatives.
        paths = [path for path in paths if "pt" not in path.relative_to(folder).parts]
        articles = (article for path in paths for article in formats.read_ontonotes(path))
        splits[split] = [reference_doc(nlp, to_row(a)) for a in articles]
    return splits


def _wsj(nlp: Language, folder: Path) -> Splits:
    splits = {}
    for split, sections in zip(SPLITS, (range(19), range(19, 22), range(22, 25)), strict=True):
        paths = _files(folder, [f"{section:02}/*.mrg" for section in sections])
        articles = (article for path in paths for article in formats.read_treebank(path))
        splits[split] = [reference_doc(nlp, to_row(a)) for a in articles]
    return splits


def _support(nlp: Language, folder: Path) -> Splits:
    data = LabelledFile(folder / "support.jsonl", {}).dataset("textcat")
    docs = [reference_doc(nlp, row, data.labels) for row in data.rows]
    rest, test = hold_out(docs, 0.12)
    train, dev = hold_out(rest, 0.15)
    return {"train": train, "dev": dev, "test": test}


CORPORA: dict[str, Callable[[Language, Path], Splits]] = {
    "assets": _support,
    "ag_news": partial(_zhang, labels=AG_NEWS, columns=[1, 2]),
    "dbpedia": partial(_zhang, labels=DBPEDIA, columns=[2]),
    "yelp_polarity": partial(_zhang, labels=YELP, columns=[1]),
    "clinc150": _clinc,
    "hwu64": _hwu,
    "germeval18": _germeval,
    "goemotions": _goemotions,
    "conll2003": _conll,
    "conll2002_es": _conll_spanish,
    "wnut17": _conll,
    "wikigold": _wikigold,
    "tab": _tab,
    "ud_english_ewt": _ewt,
    "ontonotes": _ontonotes,
    "wsj": _wsj,
}


def write_splits(splits: Splits, output: Path) -> None:
    for split, docs in splits.items():
        with Output(output / f"{split}.spacy", force=True, source="-").file("wb") as stream:
            stream.write(to_docbin(docs))
        print(f"{output / split}.spacy: {len(docs):,} Docs", file=sys.stderr)


def convert(corpus: str, data_dir: str, output: Path) -> None:
    """Convert `data_dir/corpus`, or a fresh download of the corpus if `data_dir` is empty."""
    folder = Path(data_dir or "downloads") / corpus
    if not data_dir:
        download(corpus, folder)
    splits = CORPORA[corpus](spacy.blank("en"), folder)
    for split, docs in splits.items():
        if not docs:
            raise DataError(f"The {split} split of {folder} is empty")
    write_splits(splits, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("output", type=Path)
    parser.add_argument("--data-dir", default="", help="holds a folder named after the corpus")
    args = parser.parse_args()
    try:
        convert(args.corpus, args.data_dir, args.output)
    except DataError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
