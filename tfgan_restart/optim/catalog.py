"""The names on offer, importable without Keras."""

# Each is a property of `rules.Rules`, with an underscore for the hyphen.
RULES = ("fr", "prp", "hs", "dy", "hz", "hs-dy", "fr-prp")
SCOPES = ("network", "variable")
GROWTHS = ("geometric", "linear")

OPTIMIZERS = ("adam", "sgd", "momentum", *(f"cg-{rule}" for rule in RULES))
SCHEDULES = ("restart", "constant", "power", "step")
