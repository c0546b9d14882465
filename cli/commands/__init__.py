"""Commands that are not tools: they stream, serve or prompt."""
