"""Past one machine: attempts and gates on a Dask cluster, and the tokens of agents that call over HTTP."""
