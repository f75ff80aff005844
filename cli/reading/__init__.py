"""Commands that show what the agents did, and the MCP server."""
