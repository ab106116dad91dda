import pytest

from ..support import NER, STOCK_NER, TEXTS, calibrated, clone, trained

analyzer = pytest.importorskip("presidio_analyzer")
ARTICLE = " ".join(TEXTS)


def analyse(nlp, **options):
    from spacy_uq.integrations.presidio import UQNlpEngine

    engine = analyzer.AnalyzerEngine(nlp_engine=UQNlpEngine(nlp, **options))
    return {(r.start, r.end): r.score for r in engine.analyze(ARTICLE, "en", entities=["PERSON"])}


def people(doc):
    return {(e.start_char, e.end_char): e._.confidence for e in doc.ents if e.label_ == "PERSON"}


@pytest.mark.parametrize("case", [NER, STOCK_NER], ids=str)
def test_presidio_gets_our_confidence(case):
    nlp, expected = clone(trained(case)), people(trained(case)(ARTICLE))
    if case.scores:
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
