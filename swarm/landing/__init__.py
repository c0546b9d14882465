"""A run among the person's branches: where it starts, how it lands or is proposed, and what became of it."""
