"""Using a generator: samples, scores and exports."""
