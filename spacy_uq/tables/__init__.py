"""Promises for answers that are already in a table, whichever model gave them."""
