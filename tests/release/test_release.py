"""What a release has fixed for good: its saved format and its public names."""

import json
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin

import spacy_uq
from spacy_uq import commands
from spacy_uq.core.saving import FORMAT_VERSION

from ..english import without_special_cases
from ..support import HELD_OUT, examples_for, leaves, snapshot
from .fixtures import SAVED, TEXTS
from .manual import documented, words_in_code
from .surface import offered

FORMATS = [SAVED / f"format_{version}" for version in range(1, FORMAT_VERSION + 1)]
PIPELINES = sorted(path.parent for folder in FORMATS for path in folder.glob("*/config.cfg"))
NOT_UPDATED = ("uq_huggingface", "uq_cascade", "few_shot_ner")  # `nlp.update` cannot teach these.


def expected_in(folder):
    return json.loads((folder / "expected.json").read_text("utf-8"))


def assert_holds(docs, expected):
    """A later version may add to a record, and nothing else."""
    got, wanted = dict(leaves([snapshot(doc) for doc in docs])), dict(leaves(expected))
    assert {path: got.get(path, "gone") for path in wanted} == pytest.approx(wanted, abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*W095")  # saved by an earlier spaCy
@pytest.mark.filterwarnings("error:.*calibrated with")
@pytest.mark.parametrize("path", PIPELINES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_saved_pipeline_opens_whole(path, tmp_path):
    nlp, expected = spacy.load(path), expected_in(path.parent)[path.name]
    assert_holds(nlp.pipe(TEXTS), expected)
    (drift,) = spacy_uq.check_drift(nlp, [row["text"] for row in HELD_OUT]).values()
    assert not drift["drifted"]
    nlp.to_disk(tmp_path)
    with without_special_cases():  # The saved tokenizer brings its own.
        assert_holds(spacy.load(tmp_path).pipe(TEXTS), expected)
    if not path.name.startswith(NOT_UPDATED):
        assert nlp.update(examples_for(nlp, HELD_OUT[:4]))[nlp.pipe_names[0]] > 0


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.calibration")), ids=lambda path: path.stem)
def test_a_saved_calibration_of_scores_opens_whole(path):
    saved = json.loads(path.with_suffix(".json").read_text("utf-8"))
    got = dict(leaves(spacy_uq.load_calibration(path).apply(*saved["arguments"])))
    wanted = dict(leaves(saved["records"]))
    assert {place: got.get(place, "gone") for place in wanted} == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("folder", FORMATS[2:], ids=lambda folder: folder.name)
def test_saved_evidence_sets_another_level(folder, tmp_path):
    (summary,) = commands.calibrate(
        folder / "label_precision", None, tmp_path / "looser", label_precision=0.2
    ).values()
    assert summary["label_precision"] == 0.2


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_saved_docs_open_whole(folder):
    spacy_uq.register_extensions()
    docs = DocBin().from_disk(folder / "docs.spacy").get_docs(spacy.blank("en").vocab)
    expected = expected_in(folder)
    assert_holds(docs, [one for some in expected.values() for one in some])
    assert {path.name for path in PIPELINES if path.parent == folder} == expected.keys()


def test_the_public_surface():
    released = set(Path(__file__).with_name("surface.txt").read_text("utf-8").splitlines())
    now = set(offered())
    public = documented(now)
    assert not released - now, "Programs rely on these. Put them back."
    assert not released - public, "The manual does not mention these. Document them."
    assert not public - released, "The manual makes these public. Add them to surface.txt."


def test_a_name_is_public_only_if_the_manual_shows_it_as_code():
    words = words_in_code("Run `spacy-uq train --max-novelty 1` or `render`, and read the label.")
    public = {
        "spacy-uq train --force",
        "spacy_uq.commands.train(force=False)",
        "spacy_uq.calibrate(max_novelty=None)",
        "spacy_uq.render(docs) at 0",
    }
    private = {"spacy-uq predict --force", "spacy_uq.render(limit=5)", "result label"}
    assert documented(public | private, words) == public
