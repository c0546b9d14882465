"""The worktrees and commits in which a run works, away from the user's checkout."""
