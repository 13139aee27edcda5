import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from tests.helpers import built_in, python, small_networks
from tfgan_restart import GAN, ConjugateGradient, RestartSchedule, load_images, train
from tfgan_restart.models.losses import relativistic
from tfgan_restart.models.replicas import ReplicaContext
from tfgan_restart.models.train_step import TrainStep
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.folder import Run
from tfgan_restart.training.devices import mirrored_strategy

IMAGES = np.random.default_rng(0).integers(0, 256, (20, 16, 16, 3), np.uint8)


def compiled(networks=None, rate=0.1, **options):
    gan = GAN(*(networks or small_networks()), **options)
    gan.compile(g_optimizer=keras.optimizers.SGD(rate), d_optimizer=ConjugateGradient(RestartSchedule(rate, 4)))
    return gan


def linear_game(**options):
    """The generator gives the constant b = -0.5, and the discriminator scores x as w * x, with w = 2."""
    layers, constant = keras.layers, keras.initializers.Constant
    dense = layers.Dense(1, kernel_initializer="zeros", bias_initializer=constant(-0.5))
    generator = keras.Sequential([keras.Input((1,)), dense, layers.Reshape((1, 1, 1))])
    scorer = layers.Dense(1, use_bias=False, kernel_initializer=constant(2.0))
    return compiled((generator, keras.Sequential([keras.Input((1, 1, 1)), layers.Flatten(), scorer])), **options)


def test_a_step_matches_the_gradients_worked_by_hand():
    gan = linear_game(loss="wasserstein")
    losses = gan.take_step(tf.fill((4, 1, 1, 1), 0.25))
    w = 2 - 0.1 * (-0.25 - 0.5 + 10 * 2 * (2 - 1))
    expected = {"d_loss": -0.5 - 1 + 10, "d_loss_real": -0.5, "d_loss_fake": -1, "g_loss": 0.5 * w, "d_lead": 1}
    assert {name: float(value) for name, value in losses.items()} == pytest.approx(expected, abs=1e-5)
    assert float(gan.generator.layers[0].bias[0]) == pytest.approx(-0.5 + 0.1 * w, abs=1e-6)


def test_a_relativistic_step_matches_the_gradients_worked_by_hand():
    gan = linear_game(loss=relativistic(gamma=0.5))
    losses = gan.take_step(tf.fill((4, 1, 1, 1), 0.25))
    gap = 0.25 + 0.5
    w = 2 - 0.1 * (-gap * expit(-2 * gap) + 2 * 0.5 * 2)  # R1 and R2 are each gamma / 2 * w**2
    assert float(losses["d_loss"]) == pytest.approx(-np.log(expit(2 * gap)))
    assert float(losses["g_loss"]) == pytest.approx(-np.log(expit(-w * gap)))
    assert float(gan.generator.layers[0].bias[0]) == pytest.approx(-0.5 + 0.1 * w * expit(w * gap))


@pytest.mark.parametrize("r1_steps", [0, 1, 4])
def test_r1_pulls_on_the_slope_for_as_many_steps_as_it_stands_for(r1_steps):
    gan = linear_game(loss="hinge", r1=0.5)
    gan.take_step(tf.fill((4, 1, 1, 1), 1.0), r1_steps)  # both hinges are flat here
    assert gan.discriminator.get_weights()[0].item() == pytest.approx(2 - 0.1 * r1_steps * 0.5 * 2)


def test_the_discriminator_sees_only_augmented_images_and_the_generator_learns_through_them(monkeypatch):
    seen = []
    generator, discriminator = small_networks()
    gan = compiled((generator, discriminator), augment="cutout", augment_lead=0, mirror=True)
    logits, before = TrainStep._logits, generator.get_weights()[0]
    monkeypatch.setattr(TrainStep, "_logits", lambda step, x, y: seen.append(x[0].numpy()) or logits(step, x, y))
    ramp = np.broadcast_to(np.linspace(0.1, 1, 16, dtype=np.float32)[:, None], (20, 16, 16, 3))
    gan.take_step(tf.constant(ramp))
    assert len(seen) == 3
    assert all((batch == 0).any(axis=(1, 2, 3)).all() for batch in seen)
    assert set(seen[0].max(axis=1)[:, 0, 0]) == {ramp.min(), ramp.max()}
    assert not np.allclose(generator.get_weights()[0], before)


@pytest.mark.slow
def test_fit_learns_the_shape_of_a_digit():
    zeros = load_images("digits", 16, class_name="0")
    gan = GAN(*built_in("dcgan", (16, 16, 1), 8, 8))
    gan.compile(g_optimizer=keras.optimizers.Adam(2e-3, 0.5), d_optimizer=keras.optimizers.Adam(2e-3, 0.5))

    def likeness():
        images = gan.averaged_generator()(np.random.default_rng(0).normal(size=(200, 8)))
        return np.corrcoef(np.mean(images, axis=0).ravel(), zeros.mean(axis=0).ravel())[0, 1]

    assert likeness() < 0.3
    history = gan.fit(zeros / 127.5 - 1, batch_size=16, epochs=10, verbose=0)
    assert set(history.history) == {"d_loss", "d_loss_real", "d_loss_fake", "g_loss", "loss"}
    assert likeness() > 0.9


@pytest.mark.slow
def test_fit_and_train_take_the_same_steps(photos):
    gan = compiled(seed=3, d_updates=2, augment="color", augment_lead=0.1)
    for _ in range(2):
        gan.fit(load_images(photos, 16), batch_size=4, verbose=0)
    assert (int(gan.step), int(gan.d_optimizer.iterations)) == (6, 12)
    optimizers = {"g_optimizer": "sgd", "d_optimizer": "cg-fr", "g_rate": 0.1, "d_rate": 0.1, "period": 2}
    optimizers |= {"d_schedule": "restart", "augment": "color", "augment_lead": 0.1}
    run = train("run", *small_networks(), data=photos, steps=6, batch_size=4, seed=3, d_updates=2, **optimizers)
    for stored, fitted in zip(
        load_last(Run(run)).state["sampled"], gan.averaged_generator().get_weights(), strict=True
    ):
        np.testing.assert_allclose(stored, fitted, atol=1e-5)


@pytest.mark.slow
def test_fit_on_two_replicas_equals_one_even_with_an_uneven_last_batch():
    def fitted():
        generator, discriminator = small_networks()
        generator.layers[1].synchronized = True
        gan = compiled((generator, discriminator), loss="wasserstein", rate=0.01)
        labelled = tf.data.Dataset.from_tensor_slices((IMAGES[:19], np.zeros(19))).batch(8)
        return gan.fit(labelled, verbose=0, shuffle=False).history, gan.get_weights()

    history, weights = fitted()
    with mirrored_strategy(("/CPU:0", "/CPU:1")).scope():
        mirrored_history, mirrored_weights = fitted()
    assert mirrored_history["d_loss"] == pytest.approx(history["d_loss"], rel=1e-4)
    for a, b in zip(mirrored_weights, weights, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


def test_no_noise_is_shared_between_replicas_steps_seeds_or_draws():
    strategy = mirrored_strategy(("/CPU:0", "/CPU:1"))

    def draw():
        replicas = [
            ReplicaContext(tf.zeros(3), seed, tf.constant(step, tf.int64)) for seed in (0, 1) for step in (0, 1)
        ]
        return tf.stack([replica.normal(2) for replica in replicas for _ in range(2)])

    noise = np.array(strategy.experimental_local_results(tf.function(lambda: strategy.run(draw))()))
    assert len(np.unique(noise)) == noise.size == 96


def test_replicas_share_out_the_noise_of_crops_as_one_device_would_draw_it():
    strategy = mirrored_strategy(("/CPU:0", "/CPU:1"))

    def draw(count):
        return ReplicaContext(tf.zeros(count), 0, tf.constant(0, tf.int64)).normal(5, every=4)

    def shared_out(count):
        return np.concatenate(strategy.experimental_local_results(tf.function(lambda: strategy.run(draw, [count]))()))

    np.testing.assert_array_equal(shared_out(8), draw(16))
    assert len(np.unique(shared_out(6))) == 4 * 5


def test_the_average_forgets_the_first_weights_and_then_follows_its_decay():
    gan, batch = compiled(ema=0.01), tf.constant(IMAGES)
    kernel = gan.generator.trainable_weights[0]
    gan.take_step(batch)
    first = kernel.numpy()
    np.testing.assert_allclose(gan.averaged_generator().get_weights()[0], first, atol=1e-7)
    gan.step.assign(10**6)
    gan.ema = 0.75
    gan.take_step(batch)
    assert not np.allclose(kernel, first)
    np.testing.assert_allclose(gan.averaged_generator().get_weights()[0], 0.75 * first + 0.25 * kernel, atol=1e-6)


def test_batch_norm_statistics_fit_the_averaged_weights():
    gan = compiled()
    gan.averages[0].assign(10 * gan.averages[0])
    averaged = gan.averaged_generator()
    # Standard normal latents give each unit the variance of its squared weights.
    np.testing.assert_allclose(averaged.layers[1].moving_variance, np.sum(gan.averages[0] ** 2, axis=0), rtol=0.2)
    np.testing.assert_array_equal(gan.generator.layers[1].moving_variance, 1)


@pytest.mark.slow
def test_a_saved_gan_goes_on_exactly_in_a_fresh_process():
    gan = compiled(
        built_in("sngan", (16, 16, 3), 2, 4),
        loss="hinge",
        seed=5,
        augment="color",
        augment_lead=0.1,
        r1=1,
        mirror=True,
    )
    gan.fit(IMAGES, batch_size=4, verbose=0, callbacks=[keras.callbacks.ModelCheckpoint("gan.keras")])
    np.save("images.npy", IMAGES)
    loss = python(
        "import keras, numpy, tfgan_restart.keras_objects\n"
        "gan = keras.saving.load_model('gan.keras')\n"
        "print(gan.fit(numpy.load('images.npy'), batch_size=4, verbose=0).history['g_loss'][0])"
    )
    assert float(loss) == gan.fit(IMAGES, batch_size=4, verbose=0).history["g_loss"][0]


def test_mistakes_are_named():
    generator, discriminator = small_networks()
    with pytest.raises(ValueError, match="discriminator takes"):
        GAN(generator, built_in("dcgan", (32, 32, 3), 2, 4)[1])
    with pytest.raises(ValueError, match="one logit"):
        GAN(generator, keras.Sequential([discriminator, keras.layers.Dense(2)]))
    with pytest.raises(ValueError, match="`loss`"):
        GAN(generator, discriminator, loss="mse")
    with pytest.raises(ValueError, match=r"float in \[0, 1\] or"):
        compiled().fit(IMAGES / 50 - 2)
