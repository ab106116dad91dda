"""Rows that a model sent to people, which are no random sample until they are weighted."""
