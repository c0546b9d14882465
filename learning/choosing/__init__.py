"""Turning evidence into decisions."""
