"""Import from other trackers and task lists, and export as `issues.jsonl`."""
