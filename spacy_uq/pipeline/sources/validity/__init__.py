"""Whether a calibration still holds: fingerprints of a source, and of everything that it reads."""
