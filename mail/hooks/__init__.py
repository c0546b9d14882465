"""Answering agent clients' hooks. A hook starts a process for every tool call, so these import little."""

# `swarm doctor` sets this to a file's path. The hook for a prompt then makes that file, and stops the turn.
TRIAL = "SWARM_TRIAL"
