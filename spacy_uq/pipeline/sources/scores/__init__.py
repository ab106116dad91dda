"""What a model has computed for a batch of Docs, and how that becomes typed predictions."""
