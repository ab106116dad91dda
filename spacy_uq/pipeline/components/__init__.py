"""The factories: what `nlp.add_pipe` makes."""
