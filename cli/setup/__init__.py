"""Adding Hiveswarm to agent clients, and taking it out again."""
