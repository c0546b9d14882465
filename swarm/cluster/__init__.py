"""Attempts and gates on a Dask cluster. Start reading at `executor`; `on_host` is the other side."""
