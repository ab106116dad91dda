"""Watching a model in use: alarms, drift, repair and comparison.

`alarms`, `differences`, `repair`, `reviewed` and `traffic` work on arrays and import no spaCy. The
other modules feed them from pipelines and files.
"""
