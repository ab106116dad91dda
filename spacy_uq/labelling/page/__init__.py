"""The page of `spacy-uq label`: its labels on disk, the model that follows them, and its server."""
