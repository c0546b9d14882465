"""The tools that start, steer, show and land runs."""
