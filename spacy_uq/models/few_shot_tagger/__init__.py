"""A tagger or entity recogniser that is fitted in closed form, for few labels."""
