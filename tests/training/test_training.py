import tomllib
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.helpers import TINY, assert_close_run, assert_same_run, column, flags, invoke, rows, small_networks
from tfgan_restart import export, load_images, train
from tfgan_restart.errors import TrainingStopped, UserError
from tfgan_restart.models.catalog import MODELS
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.folder import Run
from tfgan_restart.settings.resolving import Facts, resolve
from tfgan_restart.support import hardware
from tfgan_restart.training.devices import open_machine
from tfgan_restart.training.trainer import Trainer

pytestmark = pytest.mark.slow


def test_the_run_folder(finished_run, photos):
    config = tomllib.loads((finished_run / "config.toml").read_text())
    assert (config["format_version"], config["data"], config["precision"]) == (3, str(photos), "float32")
    assert config["record"]["versions"]["keras"] == keras.__version__
    assert column(finished_run, "step").tolist() == list(range(1, 13))
    assert (np.diff(column(finished_run, "seconds")) >= 0).all()
    parts = column(finished_run, "d_loss_real") + column(finished_run, "d_loss_fake")
    np.testing.assert_allclose(column(finished_run, "d_loss"), parts, rtol=1e-5)
    np.testing.assert_allclose(column(finished_run, "d_rate"), 5e-4 * (0.2 + 0.8 * 0.8 ** np.arange(12)), rtol=1e-5)
    assert len(list((finished_run / "checkpoints").iterdir())) == 2
    events = EventAccumulator(str(finished_run / "tensorboard")).Reload()
    width, height, png = events.Tensors("samples")[-1].tensor_proto.string_val
    assert events.SummaryMetadata("samples").plugin_data.plugin_name == "images"
    assert png == (last := finished_run / "samples/step-0000012.png").read_bytes()
    assert (int(width), int(height)) == Image.open(last).size
    for picture in ("curves.png", "samples/real.png", "samples/step-0000012.png"):
        assert np.std(Image.open(finished_run / picture)) > 0
    assert {"d_loss", "g_rate"} < set(EventAccumulator(str(finished_run / "tensorboard")).Reload().Tags()["tensors"])


def test_a_runs_config_repeats_it(finished_run):
    assert_same_run(finished_run, train("again", config=finished_run / "config.toml"))


@pytest.mark.parametrize("model", MODELS)
def test_two_replicas_give_the_same_run_as_one(model, photos, backbone_weights):
    settings = TINY | {"data": photos, "model": model, "d_updates": 1, "d_optimizer": "cg-prp"}
    if model == "projected":  # Adam turns the rounding of a gradient near zero into a whole step
        settings |= {"g_optimizer": "sgd", "image_size": 32, "doublings": 1}
        settings |= {"g_rate": 1e-4, "d_rate": 2e-2}  # larger steps let rounding tip a unit over its kink
    one, two = (train(f"on-{count}", replicas=count, **settings) for count in (1, 2))
    assert column(one, "d_beta").max() > 0
    assert_close_run(one, two)


def test_a_regularised_run_resumes_exactly_and_agrees_across_replicas(photos):
    settings = TINY | {"data": photos, "augment": "color,translation,cutout", "mirror": "on", "r1": 1, "r1_every": 2}
    settings |= {"steps": 5, "optimizer": "sgd", "period": 2, "augment_lead": 0.1}
    whole = train("whole", **settings)
    share, lead = column(whole, "augment_share"), column(whole, "d_lead")
    assert share[0] == 0 < share[-1]
    np.testing.assert_allclose(share[1:], np.maximum(share + 0.01 * (lead - 0.1), 0)[:-1], atol=1e-7)
    train("parts", **settings | {"steps": 3})
    assert_same_run(whole, train("parts", resume=True, steps=5))
    assert_close_run(whole, train("two", replicas=2, **settings))


def test_r1_comes_at_every_nth_step_with_n_times_the_weight(photos):
    def losses(name, **r1):
        return column(train(name, data=photos, **TINY, **r1), "d_loss")

    lazy, eager = losses("lazy", r1=50, r1_every=2), losses("eager", r1=100, r1_every=1)
    assert lazy[1] == eager[1]
    assert lazy[2] != eager[2]


def test_a_checkpoint_resumes_on_another_replica_count(photos):
    settings = TINY | {"data": photos, "period": 2, "g_optimizer": "cg-fr"}
    train("moved", **settings | {"replicas": 2})
    assert_close_run(train("moved", resume=True, replicas=1, steps=6), train("whole", **settings | {"steps": 6}))


@pytest.mark.parametrize(("flags", "chosen"), [("avx2 avx512f", "float32"), ("avx512f avx512_bf16", "bfloat16")])
def test_the_precision_follows_the_processor(flags, chosen, monkeypatch, tmp_path):
    monkeypatch.setattr(hardware, "CPU_INFO", tmp_path / "cpuinfo")
    hardware.CPU_INFO.write_text(f"processor : 0\nflags : fpu {flags}\n")
    assert resolve({}, Facts(machine=open_machine(resolve({})))).precision == chosen


@pytest.mark.parametrize(("option", "tolerance"), [({"precision": "bfloat16"}, 0.05), ({"xla": "on"}, 0.2)])
def test_bfloat16_and_xla_follow_the_default(option, tolerance, finished_run):
    run = train("run", config=finished_run / "config.toml", steps=3, **option)
    assert 0 < np.abs(column(run, "d_loss") - column(finished_run, "d_loss")[:3]).max() < tolerance
    assert "bfloat16" not in keras.saving.load_model(export(run) / "generator.keras").to_json()


@pytest.mark.parametrize("model", ["sngan", "wgan-gp", "sngan-resnet"])
def test_the_other_models_train_in_bfloat16(model):
    settings = TINY | {"model": model, "steps": 1}
    full, half = (train(name, **settings | {"precision": name}) for name in ("float32", "bfloat16"))
    np.testing.assert_allclose(column(half, "d_loss"), column(full, "d_loss"), rtol=0.05)


class Doubled(keras.layers.Layer):
    def call(self, inputs):
        return 2 * inputs


def test_own_networks_with_dropout_and_a_custom_layer_resume_exactly(photos):
    def networks():
        return small_networks(keras.layers.Dropout(0.5, seed=1), Doubled())

    images, settings = load_images(photos, 16), {"batch_size": 4, "d_schedule": "restart", "period": 2}
    generator, discriminator = networks()
    whole = train("whole", generator, discriminator, data=images, steps=4, **settings)
    np.testing.assert_equal(generator.get_weights(), load_last(Run(whole)).state["sampled"])
    train("parts", *networks(), data=images, steps=2, **settings)
    assert_same_run(whole, train("parts", *networks(), data=images, steps=4, resume=True))
    assert "register_keras_serializable" in invoke("sample", whole).stderr


def test_a_run_of_own_networks_is_not_taken_for_a_model(photos):
    run = train(None, *small_networks(), data=photos, steps=1)
    assert (run.name, Run(run).read_config().settings.model) == ("photos-own", None)
    with pytest.raises(UserError, match="its own generator and discriminator"):
        train(config=run / "config.toml")
    assert_same_run(run, train("again", *small_networks(), config=run / "config.toml"))


@pytest.mark.parametrize("length", [{"steps": 3}, {"steps": None, "minutes": 1}])
@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (tf.errors.ResourceExhaustedError, "Memory ran out"),
        (tf.errors.InternalError, r"TensorFlow failed: no kernel \(in the op y\)"),
    ],
)
def test_a_failed_step_gives_its_true_cause(kind, cause, length, monkeypatch):
    def fail(*_, **__):
        raise kind(None, None, "Graph execution error:\n  File x, line 1\n\nno kernel\n\t [[{{node y}}]]")

    monkeypatch.setattr(Trainer, "advance", fail)
    with pytest.raises(TrainingStopped, match=cause):
        train("run", **TINY | length)


def test_an_own_colour_generator_on_grey_data_with_our_discriminator():
    run = train("run", small_networks()[0], class_name="1", steps=1, width=2)
    assert Run(run).read_config().settings.image_size == (16, 16)


def test_fewer_images_than_a_batch_in_a_non_square_size(photos):
    result = invoke("train", "--data", photos / "cat/00.png", *flags(**TINY | {"image_size": "17x22"}))
    assert result.exit_code == 0
    assert "runs/00-dcgan/curves.png" in result.stdout
    assert "tfgan-restart sample runs/00-dcgan" in result.stdout
    assert len(rows("runs/00-dcgan")) == 3


def test_nothing_is_ever_overwritten(finished_run, photos):
    with pytest.raises(UserError, match="already holds a run"):
        train(finished_run)
    with pytest.raises(UserError, match="not an empty folder"):
        train(photos)
    Path("runs/digits-dcgan").mkdir(parents=True)
    assert train(**TINY) == Path("runs/digits-dcgan-2")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"peak_factor": 3, "period": 2, "steps": 1000}, "rate would overflow"),
        ({"replicas": 2, "batch_size": 7}, "does not divide"),
        ({"replicas": 2, "xla": "on"}, "XLA"),
        ({"latent_size": 65536, "width": 1024, "image_size": 128}, "would take .* GB of memory"),
    ],
)
def test_refusals_leave_no_folder(settings, cause):
    with pytest.raises(UserError, match=cause):
        train("run", **TINY | settings)
    assert not Path("run").exists()


def test_divergence_stops_the_run_and_keeps_a_good_checkpoint():
    settings = {"model": "wgan-gp", "optimizer": "sgd", "d_rate": 100, "steps": 200, "checkpoint_every": 1}
    with pytest.raises(TrainingStopped, match=r"diverged.*lower `d_rate`") as caught:
        train("run", monitor_every=0, **TINY | settings)
    assert caught.value.exit_code == 1
    checkpoint = load_last(Run("run"))
    assert checkpoint.is_finite()
    assert checkpoint.step < 200
