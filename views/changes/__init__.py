"""What agents did to files: the changes of a session, and the author of each line."""
