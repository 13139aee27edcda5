"""Storage: the run folder, its checkpoints, its log and its format versions."""
