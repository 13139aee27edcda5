import tracemalloc

import numpy as np
import pytest

from benchmarks.copies import shares, shares_among_versions
from tfgan_restart import load_images
from tfgan_restart.metrics.copies import match, share_of_copies
from tfgan_restart.metrics.variety import is_collapsed, variety


@pytest.fixture(scope="module")
def digits():
    return np.random.default_rng(0).permutation(load_images("digits", 28))


def copies(samples, real):
    return share_of_copies(match([samples], len(samples), real))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), [("digits", 28), ("flowers.zip", 64), ("leaves.zip", 64)])
def test_planted_copies_are_found_and_other_images_are_not(name, size, shared):
    found = shares(load_images(name if name == "digits" else shared(f"data/{name}"), size), count=200)
    assert found.pop("held out") <= 0.02
    assert min(found.values()) >= 0.9


@pytest.mark.slow
def test_versions_of_the_real_images_hide_no_copy(shared):
    for name, share in shares_among_versions(load_images(shared("data/flowers.zip"), 64), count=30).items():
        assert share >= 0.8 if name.startswith("among") else share <= 0.04, name


def test_every_real_image_is_searched_and_duplicates_hide_nothing(digits):
    real = np.concatenate([digits[100:3000], digits[:20].repeat(10, axis=0)])
    matches = match([digits[:10], digits[10:40]], 40, real)
    assert ((matches.real[:20] - 2900) // 10).tolist() == list(range(20))
    assert share_of_copies(matches) == 0.5


@pytest.mark.parametrize(("spread", "flagged"), [(45, 0), (15, 1)])
def test_a_large_group_hides_no_copy_if_it_is_a_burst_and_makes_none_if_it_is_a_kind(spread, flagged):
    rng = np.random.default_rng(0)
    square = np.pad(np.full((2, 2), 120), 1) + 65
    coarse = np.stack([square] * 330 + [250 - square] * 600) + rng.uniform(-spread, spread, (930, 4, 4))
    images = coarse.repeat(8, 1).repeat(8, 2)[..., None].astype(np.uint8)
    assert copies(images[:30], images[30:]) == flagged


def test_a_single_real_image_and_flat_ones(digits):
    assert [copies(digits[index : index + 1], digits[:1]) for index in (0, 1)] == [1, 0]
    assert copies(np.zeros((1, 28, 28, 1), np.uint8), digits[:100]) == 0


@pytest.mark.slow
def test_memory_is_one_thumbnail_for_each_of_200_000_images(digits):
    real = np.broadcast_to(digits[0, 6:22, 6:22], (200_000, 16, 16, 1))
    tracemalloc.start()
    copies(digits[:32, 6:22, 6:22], real)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_variety_follows_contrast_and_notices_a_few_images_repeated(digits):
    real, others = digits[:128], digits[128:256]
    assert variety(real / 2, real) == pytest.approx(0.5)
    assert variety(others, real) == pytest.approx(1, abs=0.1)
    assert is_collapsed(variety(others[:4].repeat(32, axis=0), real))
    assert not is_collapsed(variety(real[:20].repeat(6, axis=0), real[:20]))
    assert variety(others, real[:1]) is None
