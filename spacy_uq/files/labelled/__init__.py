"""Labelled rows in memory: checking them, and matching them to a task and a component."""
