import pytest
from spacy.language import Language
from spacy.tokens import Span

import spacy_uq

from ..redaction.test_promise import made_up, redactor
from ..support import CUSTOM_SPANS, HF_NER, NER, STOCK_NER, TEXTS, calibrated, clone, trained

analyzer = pytest.importorskip("presidio_analyzer")
ARTICLE = " ".join(TEXTS)


def analyse(nlp, **options):
    from spacy_uq.integrations.presidio import UQNlpEngine

    engine = analyzer.AnalyzerEngine(nlp_engine=UQNlpEngine(nlp, **options))
    return {(r.start, r.end): r.score for r in engine.analyze(ARTICLE, "en", entities=["PERSON"])}


def people(doc, case=NER):
    found = (span for span in case.found(doc) if span.label_ == "PERSON")
    return {(span.start_char, span.end_char): span._.confidence for span in found}


@pytest.mark.parametrize("case", [NER, STOCK_NER, HF_NER, CUSTOM_SPANS], ids=str)
def test_presidio_gets_our_confidence(case):
    nlp, expected = clone(trained(case)), people(trained(case)(ARTICLE), case)
    if case == STOCK_NER:
        nlp.remove_pipe("uq_confidence")  # the engine adds it
    assert len(set(expected.values())) > 1
    assert analyse(nlp) == pytest.approx(expected)


def test_a_rulers_entity_gets_presidios_default():
    nlp = clone(trained(NER))
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "PERSON", "pattern": "my"}])
    start = ARTICLE.index(" my ") + 1
    assert analyse(nlp)[start, start + 2] == 0.85


def test_candidates_reach_presidio():
    assert (
        analyse(calibrated(NER), use_candidates=True).keys()
        > people(calibrated(NER)(ARTICLE)).keys()
    )
    with pytest.raises(ValueError, match="calibrated to a recall"):
        analyse(trained(NER), use_candidates=True)


def engine_of(nlp):
    from spacy_uq.integrations.presidio import UQNlpEngine

    return analyzer.AnalyzerEngine(nlp_engine=UQNlpEngine(nlp))


def test_a_label_that_presidio_has_no_name_for_keeps_its_own():
    nlp = clone(trained(NER))
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "FIRM", "pattern": "Acme"}])
    text = "I paid $49 to Acme"
    found = {(text[r.start : r.end], r.entity_type) for r in engine_of(nlp).analyze(text, "en")}
    assert found == {("$49", "MONEY"), ("Acme", "FIRM")}


def test_a_street_is_a_location():
    from spacy_uq.integrations.presidio import UQNlpEngine

    nlp = clone(trained(NER))
    ruler = nlp.add_pipe("entity_ruler", config={"overwrite_ents": True})
    ruler.add_patterns([{"label": "FAC", "pattern": "Elm Street"}])
    engine = analyzer.AnalyzerEngine(nlp_engine=UQNlpEngine(nlp))
    (found,) = engine.analyze("Elm Street", "en", ["LOCATION"])
    assert (found.start, found.end) == (0, 10)


def test_context_words_work_with_no_lemmas():
    engine = engine_of(clone(trained(NER)))
    bare, with_context = (
        engine.analyze(f"{opening} 212-555-0187", "en", entities=["PHONE_NUMBER"])[0].score
        for opening in ("it is", "my phone number is")
    )
    assert (bare, with_context) == pytest.approx((0.4, 0.75))


def test_the_promised_spans_reach_the_anonymizer():
    from presidio_anonymizer import AnonymizerEngine

    engine, anonymizer = engine_of(nlp := clone(redactor())), AnonymizerEngine()
    hidden = 0
    for row in made_up(20, 1):
        found = engine.analyze(row["text"], "en", score_threshold=0.5)
        expected = spacy_uq.redact(nlp(row["text"])).replace("[WHO]", "<WHO>")
        assert anonymizer.anonymize(row["text"], found).text == expected
        hidden += "<WHO>" in expected
    assert hidden >= 16
    withdrawn = clone(nlp, threshold=0.5)
    with pytest.raises(ValueError, match="no promise to redact"), pytest.warns(UserWarning):
        engine_of(withdrawn).analyze("Please tell Torvik", "en")


def test_a_label_that_nothing_declared_is_not_dropped():
    @Language.component("passwords")
    def passwords(doc):
        doc.set_ents([Span(doc, len(doc) - 1, len(doc), "PASSWORD")], default="unmodified")
        return doc

    nlp = clone(redactor())
    nlp.add_pipe("passwords")
    (found,) = engine_of(nlp).analyze("The parcel is late", "en")
    assert (found.start, found.entity_type) == (14, "GENERIC_PII")
