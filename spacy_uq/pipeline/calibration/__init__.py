"""The two functions that work on a whole pipeline: `calibrate` and `check_drift`."""
