"""Predictions, evidence, calibrations and promises: typed values on arrays, with no spaCy."""
