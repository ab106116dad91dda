"""The `teach` workflow: `ner.cfg` on CoNLL-2003 and on a cascade's answers for AG News."""

from dataclasses import replace
from pathlib import Path

import spacy
import srsly

import spacy_uq
from scripts.news_texts import write_texts
from spacy_uq import commands

from .large_models import BERT_NER, kept_pipeline
from .runs import ROOT, Workspace
from .scoring import test_scores
from .sequence import NER
from .tables import figure, table

CORPORA = ("conll2003", "wikigold")
TAUGHT = replace(NER, name="taught-conll2003")


def train(workspace: Workspace) -> None:
    workspace.train(NER)
    if workspace.best(TAUGHT).exists():
        return
    settings, news = srsly.read_yaml(ROOT / "project.yml")["vars"], workspace.corpora / "news"
    write_texts(Path(workspace.data_dir), news)
    sample = (row["text"] for row in srsly.read_jsonl(news / "sample.jsonl"))
    fast, strong = spacy.load(workspace.best(NER)), kept_pipeline(BERT_NER, workspace.models)
    commands.distill(
        spacy_uq.cascade(fast, strong, sample, budget=settings["teacher_budget"]),
        news / "all.jsonl",
        workspace.best(TAUGHT),
        labelled=workspace.split("conll2003", "train"),
        dev=workspace.split("conll2003", "dev"),
        vectors=workspace.vectors,
        steps=settings["student_steps"],
    )


def report(workspace: Workspace) -> str:
    rows = []
    for title, run in (("`ner.cfg`", NER), ("Taught", TAUGHT)):
        tests: list[dict] = [{}, {"raw": True}, {"corpus": "wikigold"}]
        scores = [test_scores(workspace, run, **test)["ents_f"] for test in tests]
        rows.append([title, *(figure(f1, 1, 100) for f1 in scores)])
    return table(["Model", "F1", "F1 on raw text", "F1 on WikiGold"], rows)
