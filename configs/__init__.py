"""The shipped configs, which the package holds as `spacy_uq.configs`."""
