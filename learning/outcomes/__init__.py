"""What happened to each subtask, and what that says about patterns."""
