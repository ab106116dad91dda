"""The sections of docs/results.md. `page.py` lists them, and puts the page together.

A section's `train` does its slow work. Its `report` takes any timings, and returns its Markdown.
"""
