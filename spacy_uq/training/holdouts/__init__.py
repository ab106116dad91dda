"""Ways to keep labels from a model, so that they can calibrate and score it."""
