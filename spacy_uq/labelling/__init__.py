"""Choosing which texts a person should label or check."""
