"""Turn archived lines into sessions, messages, tool calls, usage and links."""
