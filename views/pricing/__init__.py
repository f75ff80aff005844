"""The price of recorded usage: whose rates apply, what they are, and how sure the result is."""
