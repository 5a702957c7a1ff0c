"""Sample requests: one reader to a format, and one way to generate them."""
