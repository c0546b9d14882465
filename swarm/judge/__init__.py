"""Judging a change: finding the project's checks, running them, and comparing their results."""
