"""Running `spacy-uq` as a user does, but in this process."""

import json
from pathlib import Path

from spacy.util import load_config
from typer.testing import CliRunner

from spacy_uq.commands.shell.app import build_app

from ..files.files import lines
from ..support import NER, ROOT


def run(*arguments, status=0, stdin=None):
    arguments = list(map(str, arguments))
    result = CliRunner().invoke(
        build_app(arguments), arguments, input=stdin, catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def saved_model(nlp, name="model"):
    nlp.to_disk(name)
    return name


def saved_rows(rows, name="rows.jsonl"):
    Path(name).write_text(lines(rows), "utf-8")
    return name


def small_ner_config():
    config = load_config(ROOT / "configs/ner.cfg")
    config["components"]["uanet_ner"]["model"] = NER.config()["model"]
    config["training"]["optimizer"]["learn_rate"] = 0.02
    config.to_disk("small.cfg")
    return "small.cfg"
