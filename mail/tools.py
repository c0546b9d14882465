"""The mail package's tools, which are also its library interface."""
