"""Telling when the code of a cell in review has landed, and which commits hold it."""
