"""From labelled rows to a calibrated pipeline."""
