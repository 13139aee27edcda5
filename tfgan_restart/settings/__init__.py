"""The schema, the defaults, and how a user's choices combine with them."""
