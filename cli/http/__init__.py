"""The tools over streamable HTTP: the server, and the relay through which workers' hooks call it."""
