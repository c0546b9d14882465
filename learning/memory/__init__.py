"""Decisions, gotchas and root causes that outlive a conversation."""
