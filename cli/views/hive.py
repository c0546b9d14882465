"""How the hive tools' results look to people."""
