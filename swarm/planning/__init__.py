"""From a task to a valid plan."""
