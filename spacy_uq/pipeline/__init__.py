"""Docs in, annotations out: sources, annotation, judging, calibration, components and storage."""
