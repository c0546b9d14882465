"""Plans, scheduling, worktrees, agent adapters, gates and the merge queue."""
