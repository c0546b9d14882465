"""Messages: sending, reading, finding, and telling an agent that it has some."""
