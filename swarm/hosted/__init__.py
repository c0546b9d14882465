"""Subtasks done by the host agent's own subagents, in the user's checkout, through the tools alone."""
