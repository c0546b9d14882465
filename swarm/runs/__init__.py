"""A run as people and agents see it: starting, following, steering and landing it."""
