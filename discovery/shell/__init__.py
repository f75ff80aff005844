"""Read the shell commands in transcripts, without running them: what they start, and what they change."""
