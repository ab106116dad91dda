"""The `spacy-uq` command line: arguments and printing, and nothing else."""

from .app import app, main

__all__ = ["app", "main"]
