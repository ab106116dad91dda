"""Results, review queues and pipelines, written whole or not at all."""
