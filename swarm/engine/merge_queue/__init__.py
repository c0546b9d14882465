"""The merge queue. `queue.py` decides in the run's transaction, and `judging.py` works in threads."""
