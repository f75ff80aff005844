"""A conversation as people read it: one stream of parts, and its forms in HTML and Markdown."""
