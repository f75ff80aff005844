"""A conversation as people read it: one stream of parts, and its forms for a terminal, HTML and Markdown."""
