"""The hive package's tools, which are also its library interface."""
