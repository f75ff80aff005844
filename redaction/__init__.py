"""Hide secrets in whatever leaves: uploads, exports and replies to agents."""
