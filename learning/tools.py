"""The learning package's tools, which are also its library interface."""
