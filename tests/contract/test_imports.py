"""Imports are lazy, and everything still works in a process that has imported nothing first."""

import ast
import json
import pickle
import re
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin

import spacy_uq

from ..release.fixtures import SAVED, TEXTS
from ..support import ROOT, leaves
from . import fresh_process

pytestmark = pytest.mark.filterwarnings("ignore:.*W095")  # The fixtures are of an earlier spaCy.
PIPELINES = SAVED / "format_2"
PACKAGE = Path(spacy_uq.__file__).parent


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """What each use in `fresh_process.py` returned."""
    scratch, nlp = tmp_path_factory.mktemp("fresh"), spacy.load(PIPELINES / "redaction")
    (scratch / "nlp.pickle").write_bytes(pickle.dumps(nlp))
    DocBin(docs=nlp.pipe(TEXTS), store_user_data=True).to_disk(scratch / "docs.spacy")
    command = [sys.executable, fresh_process.__file__, PIPELINES, scratch, json.dumps(TEXTS)]
    subprocess.run([*command, ROOT / "configs"], check=True, timeout=300)
    return json.loads((scratch / "results.json").read_text())


def assert_answers_of(name, got):
    expected = fresh_process.answers(spacy.load(PIPELINES / name).pipe(TEXTS))
    assert dict(leaves(got)) == pytest.approx(dict(leaves(expected)), abs=1e-4)


def test_importing_the_package_imports_nothing_else(fresh):
    assert [name for name in fresh["import"] if name.startswith("spacy_uq")] == ["spacy_uq"]
    assert {"spacy", "torch", "numpy"}.isdisjoint(fresh["import"])


def test_a_blank_pipeline_gets_the_factories_and_little_else(fresh):
    imported = fresh["blank"]["imported"]
    assert len([name for name in imported if name.startswith("spacy_uq")]) <= 15
    assert {"numba", "scipy", "sklearn", "transformers"}.isdisjoint(imported)
    assert fresh["blank"]["factories"] == ["uq_textcat", "uq_confidence", "uq_cascade"]


@pytest.mark.parametrize("name", ["redaction", "uq_cascade-ner"])
def test_a_calibration_that_holds_the_types_of_a_job_loads_with_no_import(fresh, name):
    assert_answers_of(name, fresh[name])


def test_a_pickled_pipeline_works_with_no_import(fresh):
    assert_answers_of("redaction", fresh["pickle"]["answers"])
    assert "uq_confidence" in fresh["pickle"]["factories"]


def test_saved_docs_need_only_register_extensions(fresh):
    assert any(doc["redactions"] for doc in fresh["docs"])
    assert_answers_of("redaction", fresh["docs"])


def test_cpu_configs_need_no_extra(fresh):
    error = fresh["no extra"]
    assert error.startswith("spacy-uq.FrozenSentenceEncoder.v1") and "'transformers' extra" in error


def test_every_registered_name_is_an_entry_point():
    """Nothing imports these functions' modules beforehand, so a config finds them no other way."""
    source = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    kinds = ("architectures", "scorers", "callbacks", "augmenters", "tokenizers")
    listed = [point for kind in kinds for point in entry_points(group=f"spacy_{kind}")]
    listed += entry_points(group="thinc_optimizers")
    ours = {point.name: point.load() for point in listed if point.name.startswith("spacy-uq.")}
    assert set(re.findall(r'"(spacy-uq\.\w+\.v\d+)"', source)) == ours.keys()


def test_type_checkers_see_the_public_names_where_they_are_found_at_run_time():
    imports = ast.walk(ast.parse(Path(spacy_uq.__file__).read_text("utf-8")))
    declared = {
        alias.name: f"spacy_uq.{node.module}"
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }
    assert declared == spacy_uq._DEFINED_IN
    assert declared.keys() == set(spacy_uq.__all__) <= set(dir(spacy_uq))
    assert all(callable(getattr(spacy_uq, name)) for name in spacy_uq.__all__)
    assert not hasattr(spacy_uq, "calibrated")
