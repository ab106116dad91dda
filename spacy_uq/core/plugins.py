"""How code in a low layer gets to use the jobs above it, without importing them.

A job such as redaction registers its saved types and its promise when its module is imported.
`setup.cfg` lists those modules as entry points, so they are found even in a process that has only
called `spacy.load`.
"""

from functools import cache
from importlib.metadata import entry_points


@cache
def load_plugins() -> None:
    """Import the modules that register themselves. Call this before reading what they register."""
    for plugin in entry_points(group="spacy_uq_plugins"):
        plugin.load()
