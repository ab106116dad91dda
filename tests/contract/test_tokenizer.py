"""The contract is tested with the tokenizer that users have."""

from spacy.lang.en.tokenizer_exceptions import TOKENIZER_EXCEPTIONS

from ..english import use_tokenizer
from ..support import STOCK, trained


def test_shared_pipelines_have_every_special_case():
    assert trained(STOCK[1]).tokenizer.rules.keys() == TOKENIZER_EXCEPTIONS.keys()


def test_a_pipeline_with_the_quick_tokenizer_is_not_shared_with_these_tests():
    use_tokenizer(real=False)
    quick = trained(STOCK[1])
    use_tokenizer(real=True)
    assert len(quick("Y'all mightn't")) < len(trained(STOCK[1])("Y'all mightn't"))
