"""Folders that are slow to make, such as trained models, shared by all the workers of one run."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_VARIABLE = "SPACY_UQ_TEST_FOLDER"
if _VARIABLE not in os.environ:  # The first process makes the folder, and its workers inherit it.
    os.environ[_VARIABLE] = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, os.environ[_VARIABLE])


def made_once(name, fill):
    """Return the folder of this name. If no worker has made it yet, `fill(folder)` does."""
    folder = Path(os.environ[_VARIABLE], name)
    if not folder.exists():
        unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
        fill(unfinished)
        with suppress(OSError):  # The other worker may have finished it first.
            unfinished.rename(folder)
    return folder
