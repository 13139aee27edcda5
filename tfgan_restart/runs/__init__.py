"""Settings, the run folder, and what is done with a run: train, sample, score and export."""
