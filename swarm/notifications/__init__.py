"""Telling a person that a run needs them, waits or has ended."""
