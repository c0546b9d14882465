"""A run in the database, with its cells, reservations and outcomes kept in step."""
