"""A fast model that asks a strong one when it is unsure, and teaching a fast model."""
