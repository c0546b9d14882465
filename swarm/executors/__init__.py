"""Where attempts and gates run. An executor holds no database handle, and decides nothing about the run."""
