"""Training and scoring the few-shot tagger many times, with each text encoded only once."""

import functools
import hashlib
import json
import random
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from spacy.attrs import ORTH, SPACY
from spacy.language import Language
from spacy.tokens import Doc, Span
from thinc.api import Model
from torch import Tensor

from spacy_uq.core.calibration.request import Request
from spacy_uq.models.few_shot_tagger import reading
from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.models.pretrained.frozen import encoder_of
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.labelled_files import read_training_files
from spacy_uq.training.run import train_and_calibrate

from .runs import Workspace

Row = dict[str, Any]  # Raw text and offsets, so that the pipeline's own tokenizer is tested too.


def folder_of(workspace: Workspace) -> Path:
    (folder := workspace.models / "few_entities").mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def states_on_disk(workspace: Workspace, reuse: bool = True) -> Iterator[None]:
    """Keep the frozen encoders' states, which are the same in every draw and are slow to get.

    A run that is timed passes `reuse=False`, and then only adds to them. Delete `states.sqlite`
    after a change to the way that the tagger reads a text.
    """
    encode, path = reading.encode, folder_of(workspace) / "states.sqlite"

    def remembered(model: Model, docs: Sequence[Doc]) -> list[Tensor]:
        name, query = encoder_of(model).name.encode(), "select value from states where key = ?"
        keys = [hashlib.sha1(name + d.to_array([ORTH, SPACY]).tobytes()).digest() for d in docs]
        stored = {key: value for key in keys if reuse for (value,) in store.execute(query, [key])}
        if new := {key: doc for key, doc in zip(keys, docs, strict=True) if key not in stored}:
            found = [each.half().numpy().tobytes() for each in encode(model, list(new.values()))]
            stored.update(pairs := list(zip(new, found, strict=True)))
            with store:
                store.executemany("replace into states values (?, ?)", pairs)
        flat = (torch.frombuffer(bytearray(stored[key]), dtype=torch.half) for key in keys)
        shape = reading.N_LAYERS, encoder_of(model).checkpoint.width
        return [states.view(-1, *shape).float() for states in flat]

    with (
        closing(sqlite3.connect(path, timeout=60)) as store,
        mock.patch.object(reading, "encode", remembered),
        mock.patch.object(Checkpoint, "load", functools.lru_cache(1)(Checkpoint.load)),
    ):
        store.execute("create table if not exists states (key blob primary key, value blob)")
        yield


def row_of(span: Span) -> Row:
    first = span.start_char
    spans = [[ent.start_char - first, ent.end_char - first, ent.label_] for ent in span.ents]
    return {"text": span.text, "spans": spans}


@functools.cache
def sentences(workspace: Workspace, corpus: str, split: str) -> list[Row]:
    """Every sentence of the split, in a random order that is always the same."""
    rows = [row_of(sentence) for doc in workspace.docs(corpus, split) for sentence in doc.sents]
    return random.Random(0).sample(rows, len(rows))


def written(workspace: Workspace, name: str, rows: Iterable[Row]) -> Path:
    path = folder_of(workspace) / f"{name}.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
    return path


def trained(
    workspace: Workspace, rows: Iterable[Row], encoder: str | None = None, **levels: Any
) -> Language:
    """The pipeline that `train` would save."""
    data = read_training_files([written(workspace, "train", rows)], [], {}, "ner")
    return train_and_calibrate(data, ModelOptions(encoder=encoder), Request.of(**levels)).nlp


def f1(nlp: Language, rows: Sequence[Row]) -> float:
    """Entity F1 in percent. An entity is right if its offsets and its label are."""
    docs = enumerate(nlp.pipe(row["text"] for row in rows))
    found = {(i, ent.start_char, ent.end_char, ent.label_) for i, doc in docs for ent in doc.ents}
    true = {(i, *span) for i, row in enumerate(rows) for span in row["spans"]}
    return 200 * len(found & true) / (len(found) + len(true))
