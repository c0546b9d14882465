"""Every tool through the library, MCP and the command line, in a small project and a large one."""
