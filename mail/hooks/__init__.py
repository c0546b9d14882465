"""Answering agent clients' hooks. A hook starts a process for every tool call, so these import little."""
