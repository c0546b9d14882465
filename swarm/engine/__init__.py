"""The runner. Ordinary code claims, reserves, commits, checks, merges and records; agents write code."""
