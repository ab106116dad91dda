"""Saving and opening pipelines, and what they remember of their training."""
