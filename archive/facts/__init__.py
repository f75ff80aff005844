"""What is known of each session: its fields, messages, tool calls and usage."""
