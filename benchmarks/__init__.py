"""Speed targets, each a ratio measured within one run."""
