"""Functions that a training config names: a tokenizer, an augmenter and a callback."""
