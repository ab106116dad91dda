"""The `._.` attributes: writing them to Docs, and reading them back."""
