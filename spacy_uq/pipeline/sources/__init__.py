"""From Docs to predictions: the `Source` protocol, and the scores that each kind of model gives."""
