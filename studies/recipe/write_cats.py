"""Writes `cats-500.npy`, the first 500 of CIFAR-10's cats. Its one argument, if any, says where CIFAR-10 is."""

import sys

import numpy as np

from tfgan_restart import load_images

np.save("cats-500.npy", load_images(sys.argv[1] if sys.argv[1:] else "cifar10", class_name="cat")[:500])
