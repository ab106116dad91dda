"""Settings that keep the suite quick. `conftest.py` loads them in each process that runs tests."""

import gc
import os
from pathlib import Path

import pytest
import torch

from spacy_uq.core.copies import reusing_outlines

from .english import use_tokenizer
from .shortcuts import take_shortcuts

pytest.register_assert_rewrite("tests.support")
take_shortcuts()

# The second of these needs no kernel, so it runs while the first compiles them for everyone.
_FIRST_FILES = ["test_processes.py", "test_promises_hold.py", "test_ray.py"]
_NEED_REAL_TOKENIZER = [Path(__file__).parent / folder for folder in ("contract", "release")]


@pytest.fixture(scope="session", autouse=True)
def _children_without_other_plugins(tmp_path_factory):
    """Their entry points cost each new process seconds. An earlier namesake hides them."""
    folder = tmp_path_factory.mktemp("packages")
    for name in ("spacy_transformers", "presidio_analyzer"):
        (info := folder / f"{name}-0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 0\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def _a_cache_of_our_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPACY_UQ_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _each_text_is_outlined_once():
    """Most tests look for near-copies among the same few hundred texts."""
    with reusing_outlines({}):
        yield


@pytest.fixture(autouse=True)
def _one_seeded_thread():
    torch.set_num_threads(1)
    torch.default_generator.manual_seed(0)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Choose the test's tokenizer. This is a hook so that it runs before any module's fixtures."""
    use_tokenizer(real=any(map(item.path.is_relative_to, _NEED_REAL_TOKENIZER)))


def pytest_collection_modifyitems(items):
    """The slowest files go first and the quickest last, so that two workers finish together."""
    places = {name: place for place, name in enumerate(_FIRST_FILES)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))
    items.sort(key=lambda item: item.path.parent.name == "files")


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
