"""From bytes to rows. `formats/` has a file for each format, and the rest is what they share."""
