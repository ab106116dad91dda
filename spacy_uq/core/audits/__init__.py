"""Which answers a person checks, and how far that checking has come."""
