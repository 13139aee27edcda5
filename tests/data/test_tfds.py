import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.helpers import TINY, flags, invoke, launch, store_dataset
from tfgan_restart import load_images
from tfgan_restart.errors import UserError
from tfgan_restart.studies.study import read_study
from tfgan_restart.studies.trials import fitted_to_data

pytestmark = pytest.mark.slow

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


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    """The real builders, with mock files in place of their downloads."""

    def serve(method, result):
        monkeypatch.setattr(tfds.download.DownloadManager, method, lambda *_: result)

    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return serve


@pytest.fixture
def fresh_cifar10(downloads, tmp_path):
    (folder := tmp_path / "cifar-10-batches-bin").mkdir()
    (folder / "batches.meta.txt").write_text(
        "airplane automobile bird cat deer dog frog horse ship truck".replace(" ", "\n")
    )
    for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
        (folder / f"{name}.bin").write_bytes(b"".join(bytes([label]) * 3073 for label in range(10)))
    downloads("download_and_extract", tmp_path)


def test_a_class_that_tfds_can_name_only_after_preparing(fresh_cifar10):
    np.testing.assert_array_equal(load_images("cifar10", class_name="deer"), np.full((5, 32, 32, 1), 4))
    with pytest.raises(UserError, match="Did you mean 'deer'"):
        load_images("cifar10", class_name="dear")


def test_a_study_keeps_such_a_class(fresh_cifar10):
    Path("study.toml").write_text('[train]\nclass = "deer"\n[arms.a]')
    study = read_study(Path("study.toml")).overridden({"data": "cifar10"}, {})
    assert fitted_to_data(study).train["class"] == "deer"


def test_binarized_mnist_is_black_and_white(downloads, tmp_path):
    np.savetxt("rows", np.eye(28).reshape(1, -1).repeat(2, axis=0), "%d")
    downloads("download", dict.fromkeys(["train_data", "validation_data", "test_data"], tmp_path / "rows"))
    np.testing.assert_array_equal(load_images("binarized_mnist", 28)[0, ..., 0], 255 * np.eye(28))


def test_emnist_is_turned_upright():
    store_dataset("emnist", PIXELS[:1, :16, :16], labels=[0], version="9.0.0")
    np.testing.assert_array_equal(load_images("emnist:9.0.0", 16)[0], PIXELS[0, :16, :16].transpose(1, 0, 2))


def test_instructions_for_a_manual_download_are_passed_on_whole():
    with pytest.raises(UserError, match=r"(?s)cannot download celeb_a_hq.*tkarras/progressive_growing_of_gans"):
        load_images("celeb_a_hq")


def test_a_missing_package_is_named(downloads, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorflow_io", None)
    for split in ("train", "val"):
        (tmp_path / f"classroom_{split}_lmdb").mkdir()
        (tmp_path / f"classroom_{split}_lmdb/data.mdb").touch()
    downloads("download_and_extract", {"train": tmp_path, "val": tmp_path, "test": tmp_path})
    with pytest.raises(UserError, match=r"tensorflow_io.*Install that package"):
        load_images("lsun")
