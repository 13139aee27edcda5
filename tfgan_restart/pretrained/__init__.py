"""Pinned downloads, and the frozen networks built on them."""
