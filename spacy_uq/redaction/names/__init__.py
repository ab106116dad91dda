"""Recognising a name by its spelling, with no fitted model."""
