"""Code that is copied out to run inside a gate's processes.

It keeps to the standard library, and imports its neighbours by relative name. `programs` and `go_events` run
on our interpreter. The rest runs on the project's, and so keeps to Python 3.7.
"""
