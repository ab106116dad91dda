"""Results, as figures and as HTML."""
