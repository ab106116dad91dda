"""The components that `nlp.add_pipe` makes."""

# A pipeline that is unpickled in a new process never loads spaCy's entry points. Importing the
# factories here registers them in that case too.
from . import factories  # noqa: F401
