"""AG News as unlabelled text for a recogniser to be taught on."""

import argparse
import csv
import html
import random
import re
from pathlib import Path

import srsly

from .formats import read_text

_TECHNOLOGY = "4"  # its names are mostly of products, which CoNLL-2003 hardly has
_SAMPLE = 300
_BROKEN_ENTITY = re.compile(r" (?=(#\d+|quot|amp|lt|gt);)")  # the files have a space for each &
_MARKUP = re.compile(r"<[^>]*>|\\")


def _plain(description: str) -> str:
    text = html.unescape(_BROKEN_ENTITY.sub("&", description))
    return " ".join(_MARKUP.sub(" ", text).split())


def news_texts(path: Path) -> list[str]:
    """Descriptions, shuffled. A row with no title has it run into the text, and is left out."""
    rows = csv.reader(read_text(path).splitlines())
    texts = sorted({_plain(text) for topic, title, text in rows if title and topic != _TECHNOLOGY})
    return random.Random(0).sample(texts, len(texts))


def write_texts(data_dir: Path, folder: Path) -> None:
    """`all.jsonl`, and `sample.jsonl` for fitting a cascade, whose large model reads it all."""
    texts = news_texts(data_dir / "ag_news" / "train.csv")
    folder.mkdir(parents=True, exist_ok=True)
    for name, some in (("all", texts), ("sample", texts[:_SAMPLE])):
        srsly.write_jsonl(folder / f"{name}.jsonl", ({"text": text} for text in some))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a folder")
    parser.add_argument("--data-dir", type=Path, required=True, help="holds ag_news/train.csv")
    args = parser.parse_args()
    write_texts(args.data_dir, args.output)


if __name__ == "__main__":
    main()
