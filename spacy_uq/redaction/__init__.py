"""Finding personal data in texts and rows, and hiding it."""
