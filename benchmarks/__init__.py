"""Benchmarks that print the tables in docs/."""
