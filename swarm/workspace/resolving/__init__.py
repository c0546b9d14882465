"""Resolving the conflicts in one file that git leaves, where that needs no judgement."""
