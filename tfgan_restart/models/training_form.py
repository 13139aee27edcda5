"""The copy of a network that trains: the same weights and function, set up for the devices."""

import json
from collections.abc import Mapping
from typing import Any

import keras

from tfgan_restart.models.averaging import batch_norms
from tfgan_restart.models.networks import classes_in, copy_of


def training_form(network: keras.Model, precision: str, stand_ins: Mapping[type, type]) -> keras.Model:
    """Call it within the strategy's scope. The original stays plain float32, for sampling and export."""
    swaps = {name: stand_ins[kind] for name, kind in classes_in(network).items() if kind in stand_ins}

    def edit(entry: dict[str, Any]) -> dict[str, Any]:
        kind = entry.get("class_name")
        if kind == "DTypePolicy" and precision == "bfloat16":
            entry["config"]["name"] = "mixed_bfloat16"
        if kind in swaps:
            name = swaps[kind].__name__
            entry |= {"module": None, "class_name": name, "registered_name": name}
        return entry

    with keras.saving.custom_object_scope({kind.__name__: kind for kind in swaps.values()}):
        copy = copy_of(network, json.dumps(json.loads(network.to_json(), object_hook=edit)))
    for norm in batch_norms(copy):
        norm.synchronized = copy.distribute_strategy.num_replicas_in_sync > 1
    return copy
