"""The measurements behind docs/results.md and docs/papers.md."""
