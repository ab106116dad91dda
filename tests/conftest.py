"""What must be set before the tests' processes start, and before they import anything large."""

import gc
import os

from . import made_once  # noqa: F401 (it must be imported before the workers start)

gc.disable()  # until the tests are collected: each collection would walk all that was imported
# From the start, and in children: workers share the cores, and a second thread changes the rounding
# of any model that a module's fixture trains.
os.environ["OMP_NUM_THREADS"] = "1"


def pytest_configure(config):
    """The process that only starts the workers skips `set_up`, whose imports take seconds."""
    if hasattr(config, "workerinput") or not config.getoption("numprocesses", None):
        config.pluginmanager.import_plugin("tests.set_up")
    else:
        gc.enable()
