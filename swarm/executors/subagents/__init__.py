"""The host agent's own subagents as workers, who share the person's checkout."""
