"""Commands that show who is at work, and who spawned whom."""
