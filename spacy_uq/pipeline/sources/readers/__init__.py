"""How `uq_confidence` reads scores from the components of spaCy and of other packages."""
