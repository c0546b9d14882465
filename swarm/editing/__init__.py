"""Editing the config files that people keep, so that all but the edit stays as it is."""
