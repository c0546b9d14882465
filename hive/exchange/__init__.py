"""Import and export of `issues.jsonl`, the format of swarm-tools and beads."""
