"""What turns the functions of `spacy_uq.commands` into the `spacy-uq` command line."""
