"""What the repository's files and history say about a plan."""
