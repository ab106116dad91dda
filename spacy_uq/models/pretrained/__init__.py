"""Hugging Face models, read through `transformers`, which is imported only to load one."""
