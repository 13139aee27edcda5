"""Runs every `sh`, `toml` and `python` block of the docs in order, with training and scoring cut short."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from docs import write_settings
from tests.helpers import ROOT, flags, invoke, store_dataset
from tfgan_restart import load_images
from tfgan_restart.optim import conjugate_gradient, schedules

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "saved_models/cifar10/README.md"]
BLOCK = re.compile(r"^```(sh|toml|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def shortened(words):
    if words[0] == "evaluate":
        return [*words, "--samples", 8]
    if words[0] == "train" and "--resume" not in words:
        rest = ["--steps" if word == "--minutes" else word for word in words[1:]]
        return ["train", *flags(steps=1, width=2, image_size=16, sample_every=100), *rest]
    if words[0] == "compare":  # checked and reported on, with a shard that has no runs
        return [*words, "--shard", "999/999"]
    return words


@pytest.fixture(scope="module")
def stand_in_cifar10(photos):
    store_dataset("cifar10", load_images(photos), labels=[0] * 12 + [1] * 12, version="3.0.2")


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples_run(page, photos, stand_in_cifar10, inception_weights):
    shutil.copytree(photos, "photos")
    shutil.copytree(ROOT / "saved_models/cifar10", "saved_models/cifar10")
    namespace = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, namespace)
        elif language == "toml":
            Path(re.search(r"`(\w+\.toml)`:", page.read_text())[1]).write_text(code)
        else:
            for command, *words in (shlex.split(line, comments=True) for line in code.splitlines()):
                if command == "tfgan-restart":
                    result = invoke(*shortened(words))
                    assert result.exit_code == 0, (words, result.stderr)


@pytest.mark.parametrize("module", [schedules, conjugate_gradient])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > 0 == failed


def test_the_settings_page_is_current():
    assert write_settings.PAGE.read_text() == write_settings.page(), "run: python docs/write_settings.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower().replace("'", ""), anchor
