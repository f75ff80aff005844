"""Commands that upload, serve and share sessions."""
