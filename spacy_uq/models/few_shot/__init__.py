"""A classifier that is fitted in closed form, for few labels."""
