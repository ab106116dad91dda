"""Annotated Docs as input for the judge, and the scorers of `nlp.evaluate`."""
