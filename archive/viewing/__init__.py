"""The queries behind lists, searches and sums. Each shows only what its viewer may see."""
