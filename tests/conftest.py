import functools
import gc
from pathlib import Path

import catalogue
import pytest
import torch
from spacy.lang.en import English

pytest.register_assert_rewrite("tests.support")

# Loading the tokenizer's special cases is most of the time that making a pipeline takes.
_MESSAGES = (Path(__file__).parent.parent / "assets/support.jsonl").read_text("utf-8")
English.Defaults.tokenizer_exceptions = {
    text: tokens
    for text, tokens in English.Defaults.tokenizer_exceptions.items()
    if text in _MESSAGES or text.isspace()
}
# Or each look-up of a registered name would search every installed entry point again.
catalogue.Registry._get_entry_points = functools.cache(catalogue.Registry._get_entry_points)


@pytest.fixture(autouse=True)
def _one_seeded_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that two workers finish together."""
    items.sort(key=lambda item: item.path.name not in ("test_ray.py", "test_saving.py"))
    gc.freeze()  # or each collection would walk all that was imported
