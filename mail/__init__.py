"""Agents, presence, messages and file reservations."""
