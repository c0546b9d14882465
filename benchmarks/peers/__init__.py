"""Hiveswarm beside the peers that are on PATH, on the same tasks and in the same run."""
