"""Every tool, command and page, in a small project and a large one."""
