"""Watching a model in use: alarms, drift, repair and comparison."""
