"""A calibration is withdrawn when what the model sees changes, and only then."""

import warnings
from pathlib import Path

import pytest
import spacy
from spacy.language import Language
from spacy.matcher import PhraseMatcher
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc

import spacy_uq

from ..remote_models import remote
from ..support import (
    HELD_OUT,
    INTENTS,
    NER,
    STOCK_NER,
    TEXTCAT,
    calibrated,
    clone,
    every_kind,
    examples_for,
    trained,
    twin,
)

SAVED = Path(__file__).parent.parent / "release/saved"
TEXT = "Please tell Dana in New York; my parcel is late."


def _merge(doc, spans):
    with doc.retokenize() as tokens:
        for span in spans:
            tokens.merge(span)


@Language.factory("finds_towns", default_config={"merge": False})
def make_town_finder(nlp, name, merge):
    return (TownMerger if merge else TownFinder)(nlp)


class TownFinder:
    def __init__(self, nlp):
        self.matcher = PhraseMatcher(nlp.vocab)
        self.matcher.add("TOWN", [nlp.make_doc("New York")])

    def __call__(self, doc):
        self.ents = [ent.text for ent in doc.ents]
        self.use(doc, self.matcher(doc, as_spans=True))
        return doc

    def use(self, doc, towns):
        doc.user_data["towns"] = len(towns)


class TownMerger(TownFinder):
    def use(self, doc, towns):
        _merge(doc, towns)


@Language.component("cuts_at_semicolons")
def cuts_at_semicolons(doc):
    for token in doc[1:]:
        token.is_sent_start = token.nbor(-1).text == ";"
    return doc


def first(factory, **config):
    return lambda nlp: nlp.add_pipe(factory, first=True, config=config)


def sets(**attributes):
    return lambda nlp: first("attribute_ruler")(nlp).add([[{"LOWER": "parcel"}]], attributes)


def rules(factory="entity_ruler", is_first=True, **config):
    def change(nlp):
        ruler = nlp.add_pipe(factory, first=is_first or None, config=config)
        ruler.add_patterns([{"label": "PERSON", "pattern": "Dana"}])

    return change


def cut_at_spaces(nlp):
    nlp.tokenizer = Tokenizer(nlp.vocab)


def own_tokenizer(nlp):
    nlp.tokenizer = lambda text: Doc(nlp.vocab, text.split())


def no_infixes(nlp):
    nlp.tokenizer.infix_finditer = None


def special_case(nlp):
    nlp.tokenizer.add_special_case("parcel", [{"ORTH": "par"}, {"ORTH": "cel"}])


def equal_tokenizer(nlp):
    nlp.tokenizer = Tokenizer(nlp.vocab).from_bytes(nlp.tokenizer.to_bytes())


def norms(nlp):
    nlp.vocab["parcel"].norm_ = "refund"


def holds(nlp):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*withdrawn")
        return all(record["calibrated"] for record in nlp(TEXT)._.uq.values())


ALL, RECOGNISERS = (TEXTCAT, NER, STOCK_NER), (NER, STOCK_NER)
IN_PLACE = (no_infixes, special_case, norms)  # These change the tokenizer or the vocab itself.
CHANGES = {  # Each change, and the models that see it.
    "own tokenizer": (own_tokenizer, ALL),
    "no infixes": (no_infixes, ALL),
    "special case": (special_case, ALL),
    "equal tokenizer": (equal_tokenizer, ()),
    "splitter": (first("token_splitter"), ALL),
    "own merger": (first("finds_towns", merge=True), ALL),
    "own harmless component": (first("finds_towns"), ()),
    "sentencizer": (first("sentencizer"), RECOGNISERS),
    "own sentences": (first("cuts_at_semicolons"), RECOGNISERS),
    "ruler": (rules(), RECOGNISERS),
    "empty ruler": (first("entity_ruler"), ()),
    "later ruler": (rules(is_first=False), ()),
    "span ruler": (rules("span_ruler"), ()),
    "span ruler of entities": (rules("span_ruler", annotate_ents=True), RECOGNISERS),
    "norms": (norms, (STOCK_NER,)),
    "rule for norms": (sets(NORM="refund"), (STOCK_NER,)),
    "rule for tags": (sets(LEMMA="box", TAG="NN", POS="NOUN", DEP="dep", MORPH="_"), ()),
    "later merger": (lambda nlp: nlp.add_pipe("merge_entities"), ()),
}


@pytest.mark.filterwarnings("ignore:.*W036")
@pytest.mark.parametrize("case", ALL, ids=str)
def test_only_a_change_that_the_model_sees_withdraws_it(case):
    found = {}
    for name, (change, _) in CHANGES.items():
        nlp = (clone if change in IN_PLACE else twin)(calibrated(case))
        assert holds(nlp)
        change(nlp)
        found[name] = holds(nlp)
    assert found == {name: case not in seen_by for name, (_, seen_by) in CHANGES.items()}


@every_kind
def test_another_tokenizer_withdraws_it_with_a_warning(case, tmp_path):
    nlp = twin(calibrated(case))
    cut_at_spaces(nlp)
    with pytest.warns(UserWarning, match="the tokenizer changed.*promises are withdrawn"):
        assert nlp(TEXT)._.abstain is None
    spacy_uq.save(nlp, tmp_path)
    assert not holds(spacy.load(tmp_path))


def test_overwriting_a_special_case_withdraws_it():
    nlp = clone(calibrated(TEXTCAT))
    assert holds(nlp) and "don't" in nlp.tokenizer.rules
    nlp.tokenizer.add_special_case("don't", [{"ORTH": "don't"}])
    assert not holds(nlp)


def test_it_belongs_to_the_components_that_it_was_fitted_behind(tmp_path):
    nlp = clone(trained(STOCK_NER))
    for change in (no_infixes, special_case, rules(), first("sentencizer"), sets(LEMMA="box")):
        change(nlp)
    spacy_uq.calibrate(nlp, examples_for(spacy.blank("en"), HELD_OUT))
    spacy_uq.save(nlp, tmp_path)
    nlp = spacy.load(tmp_path)
    nlp.rename_pipe("sentencizer", "sentences")
    for name, is_harmless in {
        "sentences": False,
        "entity_ruler": False,
        "attribute_ruler": True,
    }.items():
        with nlp.select_pipes(disable=name):
            assert holds(nlp) == is_harmless
        assert holds(nlp)
    nlp.get_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "parcel"}])
    assert not holds(nlp)
    nlp = spacy.load(tmp_path)
    assert holds(nlp)
    nlp.get_pipe("attribute_ruler").add([[{"LOWER": "late"}]], {"NORM": "early"})
    assert not holds(nlp)


def test_a_component_that_is_sourced_behind_another_tokenizer():
    for lang, expected in (("en", True), ("de", False)):
        nlp = spacy.blank(lang)
        nlp.add_pipe("uq_textcat", source=clone(calibrated(TEXTCAT)))
        assert holds(nlp) == expected


@pytest.mark.parametrize(
    "name", ["format_1/uq_textcat", "format_2/uanet_ner", "format_2/uq_cascade-ner"]
)
def test_an_old_calibration_takes_the_saved_tokenizer_as_its_own(name):
    nlp = spacy.load(SAVED / name)
    no_infixes(nlp)  # Before any prediction.
    assert not holds(nlp)
    assert holds(spacy.load(SAVED / name))


def test_a_redactor_fails_closed():
    nlp = spacy.load(SAVED / "format_2/redaction")
    assert nlp(TEXT)._.redactions is not None
    cut_at_spaces(nlp)
    with pytest.warns(UserWarning, match="withdrawn"):
        docs = list(nlp.pipe([TEXT, ""]))
    for doc in docs:
        with pytest.raises(ValueError, match="no promise to redact holds"):
            spacy_uq.redact(doc)


def test_an_earlier_ruler_leaves_only_the_promise_to_redact():
    nlp = clone(trained(NER))
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), precision=0.6, redact=0.7)
    assert nlp(TEXT)._.abstain is not None
    rules()(nlp)
    with pytest.warns(UserWarning, match="withdrawn: precision. The promise to redact still"):
        doc = nlp(TEXT)
    assert doc._.abstain is None and "Dana" not in spacy_uq.redact(doc)


@pytest.mark.filterwarnings("ignore:.*(withdrawn|saves little)")
def test_either_tokenizer_of_a_cascade_withdraws_the_agreement():
    texts = [row["text"] for row in HELD_OUT]
    for changed in ("outer", "strong"):
        fast, strong = twin(trained(TEXTCAT)), twin(trained(TEXTCAT))
        nlp = spacy_uq.cascade(fast, strong, texts, agreement=0.8)
        assert nlp.get_pipe("uq_cascade").agreement == 0.8
        cut_at_spaces(nlp if changed == "outer" else strong)
        assert nlp.get_pipe("uq_cascade").agreement is None


def test_another_setting_of_a_scored_component_withdraws_it(tmp_path):
    nlp, _, _ = remote(entities=False)
    names = {label.upper(): label for label in INTENTS}
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), label_map=names)
    spacy_uq.save(nlp, tmp_path)
    for value, expected in ((False, True), (None, False)):
        loaded = spacy.load(tmp_path, config={"components.remote.entities": value})
        assert holds(loaded) == expected
