"""Opening and saving whole pipelines. Each component saves its own files."""
