"""The copy of a network that trains: same weights and function, set up for the devices."""

import json
from typing import Any

import keras

from tfgan_restart.models.averaging import batch_norms
from tfgan_restart.models.networks import copy_of


def training_form(network: keras.Model, precision: str) -> keras.Model:
    """Call it within the strategy's scope. The original stays plain float32, for sampling and export."""

    def edit(entry: dict[str, Any]) -> dict[str, Any]:
        if precision == "bfloat16" and entry.get("class_name") == "DTypePolicy":
            entry["config"]["name"] = "mixed_bfloat16"
        return entry

    copy = copy_of(network, json.dumps(json.loads(network.to_json(), object_hook=edit)))
    for norm in batch_norms(copy):
        norm.synchronized = copy.distribute_strategy.num_replicas_in_sync > 1
    return copy
