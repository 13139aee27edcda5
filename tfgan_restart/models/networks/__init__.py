"""One file for each built-in pair of networks, and the layers that they share."""
