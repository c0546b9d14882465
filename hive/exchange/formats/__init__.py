"""One reader for each kind of file. None of them touches the hive."""
