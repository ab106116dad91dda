"""Redacting a file: reading its rows, judging its columns, and writing it back."""
