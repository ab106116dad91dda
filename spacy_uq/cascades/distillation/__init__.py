"""Training a fast model on the answers of a strong one."""
