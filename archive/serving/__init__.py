"""A server's side of uploads: its users, their credentials, and what they have sent."""
