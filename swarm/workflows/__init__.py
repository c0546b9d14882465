"""What a run does next: steps that only read it, and the patterns that are made of them."""
