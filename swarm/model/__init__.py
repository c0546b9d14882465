"""What a run is: its tasks, attempts and events, and the moves that they may make. Nothing here does I/O."""
