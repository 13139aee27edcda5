import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.helpers import TINY, flags, invoke, launch, store_dataset
from tfgan_restart import load_images
from tfgan_restart.errors import UserError

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 218, 178, 3), np.uint8)


def as_set(images):
    return {image.tobytes() for image in images}


@pytest.fixture(scope="module")
def animals():
    store_dataset("animals", PIXELS[:, :16, :16], labels=[0, 1, 1, 0, 1, 1])


def test_a_prepared_data_set_and_one_of_its_classes(animals):
    assert as_set(load_images("animals", 16)) == as_set(PIXELS[:, :16, :16])
    assert as_set(load_images("animals", 16, class_name="cat")) == as_set(PIXELS[[0, 3], :16, :16])
    with pytest.raises(UserError, match="Did you mean 'deer'"):
        load_images("animals", class_name="dear")


def test_a_fresh_process_trains_on_it_with_two_replicas(animals):
    process = launch("train", "--data", "animals", "--class", "deer", *flags(**TINY, replicas=2))
    _, notices = process.communicate()
    assert process.returncode == 0, notices
    assert "on 4 images of 16x16 px (2 CPU replicas" in notices


def test_celeb_a_gets_the_crop_that_a_folder_can_ask_for(tmp_path):
    store_dataset("celeb_a", PIXELS, labels=[0] * 6, version="9.0.0")
    for number, image in enumerate(PIXELS):
        Image.fromarray(image).save(f"{number}.png")
    faces = as_set(load_images("celeb_a:9.0.0", 64))
    assert faces == as_set(load_images(tmp_path, 64, crop="face"))
    assert faces != as_set(load_images(tmp_path, 64))


def test_a_failed_download_points_to_the_folder_way(monkeypatch):
    def fail(*_, **__):
        raise tfds.download.DownloadError("wrong checksum")

    monkeypatch.setattr(tfds.core.DatasetBuilder, "download_and_prepare", fail)
    result = invoke("train", "--data", "celeb_a")
    assert result.exit_code == 1
    assert "wrong checksum" in result.stderr
    assert "--crop face" in result.stderr
