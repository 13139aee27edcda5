"""Networks, losses, and the GAN with its one train step."""
