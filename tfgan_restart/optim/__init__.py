"""Learning-rate schedules and the conjugate-gradient optimizer."""
