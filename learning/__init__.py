"""Outcomes, pattern maturity, choosing and memory."""
