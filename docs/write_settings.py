"""Write settings.md from the declared settings: `python docs/write_settings.py`."""

from itertools import groupby
from pathlib import Path

from tfgan_restart.models.catalog import MODELS
from tfgan_restart.settings.defaults import DEFAULTS, default_in_words, with_defaults
from tfgan_restart.settings.schema import FIELDS, about, choices

PAGE = Path(__file__).with_name("settings.md")

INTRODUCTION = """\
# Settings

<!-- Written by write_settings.py. Edit the settings or that file. -->

Each setting is a TOML key (`d_rate`), a flag (`--d-rate`) and an argument of `tfgan_restart.train`, where `class`
is `class_name`. Flags and arguments win over the `--config` file, which wins over the preset and the defaults.
Files are UTF-8, and paths in them start from the working folder. An optimizer, schedule, loss or model can also be
[your own](own-methods.md).
"""
SIZES = f"""\
## Sizes

Time is in minutes at 64 px, so a minute at 32 px counts as four, and one at 128 px as a quarter. Your own networks, and
models with no row, have width {DEFAULTS["general"]["width"]} and batch {DEFAULTS["general"]["batch_size"]}.
"""
RESTARTS = "For `dcgan` with Adam and no `d_schedule` given, on `digits` or from width 64"
BY_MODEL = [key for key in FIELDS if any(key in recipe for recipe in DEFAULTS["model"].values())]


def table(header: list[str], rows: list[list[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def row(key: str) -> list[object]:
    names = f" One of {', '.join(f'`{name}`' for name in choices(key))}." if choices(key) else ""
    return [f"`{key}`", default_in_words(key), f"{FIELDS[key].description}{names}"]


def listing(values: dict[str, object]) -> str:
    return ", ".join(f"`{key}` {value}" for key, value in values.items())


def page() -> str:
    parts = [INTRODUCTION]
    for group, names in groupby(FIELDS, lambda key: about(key).topic):
        parts += [f"## {group}\n", table(["key", "default", "meaning"], list(map(row, names)))]
    by_model = {model: with_defaults({"model": model, "data": "photos", "width": 32}).as_keys() for model in MODELS}
    rates = [[name, *pair] for name, pair in DEFAULTS["rate"].items()]
    sizes = [
        [device, model, *row]
        for device, models in DEFAULTS["size"].items()
        for model, rows in models.items()
        for row in rows
    ]
    parts += [
        "## Defaults that depend on other settings\n",
        table(["model", *BY_MODEL], [[model, *(keys[key] for key in BY_MODEL)] for model, keys in by_model.items()]),
        "Those rates are Adam's, and serve any optimizer that is not listed here:\n",
        table(["optimizer", "g_rate", "d_rate"], rates),
        f"On `digits`: {listing(DEFAULTS['data']['digits'])}.\n",
        f"{RESTARTS}: {listing(DEFAULTS['restarts']['settings'])}.\n",
        f"`--preset paper` fixes these, whatever our defaults become: {listing(DEFAULTS['preset']['paper'])}.\n",
        SIZES,
        table(["device", "model", "from this time", "width", "batch_size"], sizes),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
