"""The tools over streamable HTTP: the server, and the relay through which a cluster's workers call it."""
