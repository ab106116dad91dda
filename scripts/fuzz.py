"""Fuzz the file readers: any bytes must give rows or a DataError. Needs `pip install atheris`.

python -m scripts.fuzz FOLDER -max_total_time=600
"""

import json
import logging
import random
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import atheris
import spacy

from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.reader import FORMAT_NAMES, Reader
from spacy_uq.files.rows import DataError
from spacy_uq.files.write.records import json_line

_NLP = spacy.blank("en")
_SPAN = {"start": 0, "end": 3, "label": "PER"}
_RESULTS = [
    {"type": "choices", "from_name": "label", "value": {"choices": ["x"]}},
    {"type": "labels", "from_name": "ner", "value": {"start": 0, "end": 3, "labels": ["PER"]}},
]
_RECORDS = [
    {"text": "Ann sang", "label": "x", "spans": [_SPAN], "meta": {"n": 1.5}},
    {"text": "Ann sang", "cats": {"x": 1, "y": 0}, "entities": [[0, 3, "PER"]]},
    {"text": "Ann", "answer": "accept", "accept": ["x"], "options": [{"id": "x"}], "_task_hash": 1},
    {"text": "Ann", "answer": "reject", "label": "x", "spans": [_SPAN], "_view_id": "ner"},
    {"id": 1, "text": "Ann sang", "label": [[0, 3, "PER"]], "Comments": []},
    [
        {
            "id": 1,
            "data": {"text": "Ann"},
            "annotations": [{"result": _RESULTS, "ground_truth": True}],
        }
    ],
    ["Ann sang", {"entities": [[0, 3, "PER"]]}],
    {"tokens": ["Ann", "sang"], "ner_tags": ["B-PER", "O"], "text": "Ann sang"},
    {"intents": [{"tag": "x", "patterns": ["Ann sang"], "responses": []}]},
    {"rasa_nlu_data": {"common_examples": [{"text": "Ann", "intent": "x", "entities": [_SPAN]}]}},
    {"content": "Ann", "annotation": [{"label": ["P"], "points": [{"start": 0, "end": 2}]}]},
    {"classes": ["PER"], "annotations": [["Ann sang", {"entities": [[0, 3, "PER"]]}], None]},
    [{"id": 1, "text": "Ann", "ner": [_RESULTS[1]["value"]], "annotator": 1, "annotation_id": 1}],
    {"rows": [{"text": "a", "labels": ["x", "y"]}]},
]
_SEEDS = [
    'text,label\n"a, ""b""",x\nc,y|z\n',
    'sep=;\r\nTitle\r\n\r\nText;x;y;spans\r\n"a\r\nb";1;0;"[[0,1,""P""]]"\r\n',
    "one two\tx\nthree\ty\nfour\tx\n",
    "-DOCSTART- O\n\nAnn B-PER\nsang O\n\n# note\nBo S-PER\n",
    "# newdoc\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n1\ta\t_\tX\tNN\t_\t0\t_\t_\tSpaceAfter=No\n",
    "Sentence #,Word,Tag\n1,Ann,B-PER\n,sang,O\n,.,O\n2,Bo,B-PER\n,left,O\n",
    "tokens,ner_tags\n['Ann' 'sang'],['B-PER' 'O']\n['Bo' 'left'],[1 0]\n",
    "Ann|B-PER sang|O\nBo|B-PER left|O\n",
    "__label__x one two\nthree __label__y\n",
    "LOC:city where is it\nNUM:date when was it\n",
    'TRAIN_DATA = [\n    ("Ann sang", {"entities": [(0, 3, "PER")]}),\n]\n',
    'nlu:\n- intent: x\n  examples: |\n    - [Ann](PER) sang\n    - [Bo]{"entity": "PER"} left\n',
    "## intent:x\n- [Ann](PER) sang\n",
    *(json.dumps(record) for record in _RECORDS),
]


_VALUE = re.compile(rb'"[^"]*"(?!:)|-?\d+|true|\[[^][]*\]|\{[^{}]*\}')
_ODD_VALUES = (
    rb'null true -1 0.5 1e999 1e20 "" "\ud800" "\u0020" [] {} [null] [[]] [{}] {"":[]}'.split()
)


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changing bytes alone seldom gives valid JSON that has a value of another type."""
    rng, values = random.Random(seed), list(_VALUE.finditer(data, 1))
    if not values or rng.random() < 0.6:
        return atheris.Mutate(data, max_size)
    start, end = rng.choice(values).span()
    other = rng.choice([*_ODD_VALUES, rng.choice(values)[0]])
    return (data[:start] + other + data[end:])[:max_size]


def read(path: Path, choice: int) -> None:
    forms = [None] * 40 + list(FORMAT_NAMES)
    reading: Any = {"format": forms[choice % len(forms)]}
    with suppress(DataError):
        for row in Reader(path, reading):
            json.loads(json_line([row.text, row.other]), parse_constant=int)
            _NLP.make_doc(row.text)
    with suppress(DataError), _NLP.memory_zone():
        loaded = LabelledFile.for_task(path, reading, None)
        for task in (loaded.infer_task(), *loaded.tasks):
            list(loaded.dataset(task).examples(_NLP))


def main() -> None:
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(_SEEDS):
        (corpus / f"seed-{i}").write_bytes(b"\0" + seed.encode())
    for name, module in list(sys.modules.items()):
        if name.startswith("spacy_uq.files."):
            owners = [module, *(x for x in vars(module).values() if isinstance(x, type))]
            for function in (x for owner in owners for x in list(vars(owner).values())):
                if hasattr(function, "__code__") and function.__module__ == name:
                    atheris.instrument_func(function)
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data"

        def one_input(data: bytes) -> None:
            path.write_bytes(data[1:])
            read(path, data[0] if data else 0)

        atheris.Setup(sys.argv, one_input, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
