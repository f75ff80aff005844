"""Find the files under the roots, and resolve links into trees."""
