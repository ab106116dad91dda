"""Users' files, in and out.

`reader.py` takes any input through `formats/`, which share the parts in `read/`. `labelled/` checks
the rows and matches them to a task, `reviewed/` handles rows that a model sent to people, and
`write/` writes results.
"""
