"""Coding agents as workers, planners and reviewers, behind one interface."""
