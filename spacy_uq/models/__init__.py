"""Registered architectures: Docs to features, and torch inside thinc."""
