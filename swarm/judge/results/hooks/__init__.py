"""Code that is copied out to run inside a gate's processes.

It runs on the project's interpreter, so it keeps to Python 3.7 and the standard library, and imports its
neighbours by relative name.
"""
