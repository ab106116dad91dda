"""What `spacy train` needs: targets, an augmenter and a callback."""
