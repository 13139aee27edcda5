"""Features, and the scores computed from them."""
