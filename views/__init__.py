"""What the command line, the tools for agents and the web pages show of the archive."""
