"""From Docs to the table of words that is scored, and from hidden words back to spans."""
