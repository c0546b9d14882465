"""How workers reach the hive and mail: through a server that their runner keeps, never the database file."""
