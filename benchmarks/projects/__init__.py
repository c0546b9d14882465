"""Whole runs on public repositories, with no config."""
