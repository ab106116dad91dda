"""Fitting calibrations for a pipeline's components, and installing them."""
