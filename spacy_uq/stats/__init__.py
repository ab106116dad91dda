"""Measures and decoding: arrays in, arrays out."""
