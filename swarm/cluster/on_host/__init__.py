"""What runs on a host, inside its Dask worker. `entry` has all that the coordinator calls."""
