"""Runs that begin with the flowers that the package holds, and weights that move between colours and classes."""

import keras
import numpy as np
import pytest

from tests.helpers import built_in
from tfgan_restart import UserError, export, train
from tfgan_restart.models.inputs import Inputs, InputSpace
from tfgan_restart.models.transfer import HEAD_START, give_head_start, transfer, weighted_layers
from tfgan_restart.runs.folder import Run
from tfgan_restart.settings.resolving import Facts, resolve
from tfgan_restart.training.first_model import exported_generator

LATENTS = InputSpace(100).example(4).latents
PHOTOS = {"short_side": 300, "transparent": False, "image_count": 100, "device": "CPU"}


@pytest.mark.parametrize(
    ("chosen", "facts", "expected"),
    [
        ({}, {}, True),
        ({"image_size": 64}, {}, True),
        ({"image_size": 1024, "conditional": True}, {}, True),
        ({"head_start": False}, {}, False),
        ({"image_size": "192x256"}, {}, False),
        ({"model": "dcgan", "image_size": 64, "width": 32}, {}, False),
        ({"init_from": "run"}, {}, False),
        ({}, {"transparent": True}, False),
        ({}, {"device": "GPU"}, False),
        ({}, {"in_study": True}, False),
        ({"head_start": True}, {"in_study": True}, True),
    ],
)
def test_it_is_the_default_where_it_fits_and_never_in_a_study(chosen, facts, expected):
    assert resolve({"data": "photos"} | chosen, Facts(**PHOTOS | facts)).head_start is expected


def test_asking_for_it_where_it_does_not_fit_is_refused():
    with pytest.raises(UserError, match=r"head start needs.*width.*32"):
        resolve({"data": "photos", "head_start": True, "width": 48}, Facts(**PHOTOS))


@pytest.mark.slow
@pytest.mark.parametrize("classes", [[], ["cat", "deer"]])
def test_a_new_generator_draws_the_mean_class_of_the_flowers(classes):
    flowers = keras.saving.load_model(HEAD_START)
    for layer in weighted_layers(flowers):
        if isinstance(layer, keras.layers.Embedding):
            layer.embeddings.assign(np.tile(np.mean(layer.embeddings, axis=0), (3, 1)))
    generator = built_in("projected", (256, 256, 3), 32, 100, classes=len(classes), doublings=2)[0]
    give_head_start(generator, classes)
    expected = flowers([LATENTS, np.zeros(4, np.int32)], training=True).numpy()
    assert expected.std() > 0.2
    drawn = Inputs(LATENTS, np.ones(4, np.int32) if classes else None).through(generator, training=True)
    assert np.abs(drawn - expected).mean() < 0.005


@pytest.mark.parametrize(("before", "after"), [(1, 3), (1, 4), (3, 4), (3, 1)])
def test_a_detail_stage_goes_on_in_other_colours(before, after):
    old, new = (built_in("projected", (32, 32, n), 2, 100, seed=n, doublings=1)[0] for n in (before, after))
    for layer in weighted_layers(old):
        if "rgb" in layer.name:  # so that it draws in grey, and its stage shows
            grey = 0.1 * keras.random.normal((*layer.kernel.shape[:3], 1), seed=0)
            layer.kernel.assign(np.repeat(grey, before, axis=3))
    transfer({layer.name: layer for layer in weighted_layers(old)}, [], new, [])
    if after == 4:  # what the stage takes from alpha starts afresh
        kernel = next(layer for layer in weighted_layers(new) if "from_base" in layer.name).kernel
        kernel.assign(kernel * (np.arange(kernel.shape[2]) != 3)[:, None])
    expected = old(LATENTS, training=True).numpy()[..., :1]
    assert expected.std() > 0.05
    np.testing.assert_allclose(new(LATENTS, training=True)[..., :3] - expected, 0, atol=1e-5)


@pytest.mark.slow
def test_a_run_takes_it_and_its_descendants_credit_the_photos(photos, backbone_weights):
    brief = {"data": photos, "steps": 1, "batch_size": 2, "monitor_every": 0}
    first = export(train("first", image_size=64, model="projected", **brief))
    stems = (
        next(layer for layer in weighted_layers(generator) if layer.name == "stem").kernel.numpy().ravel()
        for generator in (keras.saving.load_model(HEAD_START), exported_generator(first))
    )
    assert np.corrcoef(*stems)[0, 1] > 0.99
    second = train("second", init_from=first, **brief)
    assert Run(second).read_config().settings.head_start
    assert "CC BY 2.0" in (export(second) / "README.md").read_text()
