"""The surfaces: command line, MCP server, hooks and client set-up. They hold no rules of their own."""
