"""Showing people what has been learned."""
