"""Scoring each word, and fitting those scores. This is array code, with no spaCy."""
