"""Reservations: who may edit which files."""
