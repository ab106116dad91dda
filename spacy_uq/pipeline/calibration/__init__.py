"""Fitting calibrators and thresholds on held-out examples, and applying them."""
