"""Faster stand-ins for stock layers. Nothing else knows how they work."""
