"""Find the files and processes of agents, read their shell commands, and resolve links into trees."""
