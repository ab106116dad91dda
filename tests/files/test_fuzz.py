"""A damaged file gives rows or a DataError, and never another exception.

FUZZ_ROUNDS sets how many damaged copies of each sample are tried. Raise it for a long run.
"""

import json
import os
import random
import re
from contextlib import suppress

import pytest
import spacy

from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.reader import FORMAT_NAMES, Reader
from spacy_uq.files.rows import DataError
from spacy_uq.files.write.records import json_line

from .files import saved
from .samples import BRAT, SAME_CLASSES, SAME_ENTITIES, zipped
from .test_tables import SAME as SAME_TABLES

SAMPLES = {f"entities, {name}": content for name, content in SAME_ENTITIES.items()}
SAMPLES |= {f"classes, {name}": content for name, content in SAME_CLASSES.items()}
SAMPLES |= {f"tables, columns: {name}": content for name, content in SAME_TABLES.items()}
VALUE = re.compile(rb'"[^"]*"(?!:)|-?\d+|\[[^][]*\]|\{[^{}]*\}|[\w-]+')
ODD = rb'null true -1 0.5 1e999 99999999999 "" "\ud800" " " [] {} [null] [[]] [{}] {"":[]} O B- # _'
ODD_VALUES = [*ODD.split(), b"", b"\t", b"\n", b" ", b"\r", b",", "²😀".encode(), b"-DOCSTART-"]
NLP = spacy.blank("xx")


def damaged(content, rng):
    content = content if isinstance(content, bytes) else content.encode()
    for _ in range(rng.choice([1, 1, 2, 4])):
        values, at = list(VALUE.finditer(content)), rng.randrange(len(content) + 1)
        if values and rng.random() < 0.7:
            start, end = rng.choice(values).span()
            other = rng.choice([*ODD_VALUES, *(rng.choice(values)[0] for _ in range(9))])
        else:
            start, end = at, at + rng.choice([0, 1, 1, 9, 10**6])
            other = rng.choice([b"", rng.randbytes(1), rng.choice(ODD_VALUES)])
        content = content[:start] + other + content[end:]
    return content


def read_every_way(path, reading):
    with suppress(DataError):
        for row in Reader(path, reading):
            json.loads(json_line([row.text, row.other]), parse_constant=int)
            NLP.make_doc(row.text)
    with suppress(DataError):
        loaded = LabelledFile.for_task(path, reading, None)
        for task in (loaded.infer_task(), *loaded.tasks):
            data = loaded.dataset(task)
            for row, doc in zip(data.rows, data.references(NLP), strict=True):
                assert doc.text == row.text
                assert task != "ner" or len(doc.ents) == len(row.entities)


@pytest.mark.parametrize("name", SAMPLES)
def test_damage(name, tmp_path):
    rng, own = random.Random(name), re.split("[ :]", name)[1]
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 6))):
        content = damaged(SAMPLES[name], rng)
        if own == "brat":
            file = rng.choice(list(BRAT))
            content = zipped(BRAT | {file: damaged(BRAT[file], rng)})
        form = rng.choice([None, None, None, own, rng.choice(FORMAT_NAMES)])
        read_every_way(saved(tmp_path, content), {"format": form})
