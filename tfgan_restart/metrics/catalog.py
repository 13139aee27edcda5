"""The feature networks on offer, importable without TensorFlow."""

# Each name's loader, as `module:function`.
NETWORKS = {
    "inception-2015": "inception_2015:load",
    "inception-v3": "inception_v3:load",
    "quick": "inception_v3:load_quick",
}
DEFAULT_NETWORK = "inception-2015"
DEFAULT_SAMPLES = 10_000
MAX_SAMPLES = 1_000_000
