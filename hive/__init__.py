"""Where a project's state lives, and the work tracker on top of it."""
