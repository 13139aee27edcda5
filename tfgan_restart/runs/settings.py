"""Every setting of a run, declared once. Flags, TOML keys, validation and the docs' table come from here."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from tfgan_restart.data.framing import CROPS, format_size, parse_size
from tfgan_restart.errors import UserError, suggestion
from tfgan_restart.models.catalog import AUGMENT_LEAD, LOSSES, MODELS, augmentations_in
from tfgan_restart.optim.catalog import GROWTHS, OPTIMIZERS, SCHEDULES, SCOPES
from tfgan_restart.seeding import MAX_SEED

MIN_SIDE, MAX_SIDE = 16, 128
MAX_STEPS = 10**9
# Above this, the square of one update's change to a weight overflows float32.
MAX_RATE = 1e19

PERIOD = re.compile(r"(?P<steps>[1-9]\d*)|(?P<amount>\d*\.?\d+) ?(?P<unit>epochs?|%)")

DATA, MODEL, TRAINING, OPTIMIZER, SCHEDULE = "Data", "Model", "Training", "Optimizers", "Schedules"
REGULARISATION = "Regularisation"
RECORDS, HARDWARE = "Monitoring and checkpoints", "Hardware"


def setting(
    group: str,
    default: Any,
    help: str,
    *,
    choices: Collection[str] = (),
    usual: str | None = None,
    **limits: Any,
) -> Any:
    """`usual` words a default that depends on other things, which `defaults` then supplies."""
    extra: dict[str, Any] = {"group": group, "choices": list(choices), "usual": usual}
    return Field(default, description=help, json_schema_extra=extra, **limits)


class Settings(BaseModel):
    """A setting added later must default to off here, since older runs' `config.toml` lack it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    data: str = setting(DATA, "digits", "digits, a TFDS name, or a folder, zip, tar, .npy or .npz.", min_length=1)
    class_name: str | None = setting(DATA, None, "Keep one class: a subfolder's name, or a label.", alias="class")
    image_size: str | None = setting(
        DATA,
        None,
        f"N or HEIGHTxWIDTH, from {MIN_SIDE} to {MAX_SIDE} px.",
        usual="32; 28 for 28 px data; 64 for faces",
    )
    crop: str = setting(DATA, "center", "face suits aligned CelebA.", choices=CROPS, usual="center; face for celeb_a")

    model: str = setting(MODEL, "dcgan", "The pair of networks.", choices=MODELS)
    width: int = setting(MODEL, 64, "Channels at the finest level.", ge=1, le=1024, usual="64; less for digits")
    latent_size: int = setting(MODEL, 100, "Length of the noise vector.", ge=1, le=65536, usual="by model")
    loss: str = setting(MODEL, LOSSES[0], "wasserstein adds the gradient penalty.", choices=LOSSES, usual="by model")
    ema: float = setting(MODEL, 0.999, "Decay of the generator's moving average; 0 for none.", ge=0, lt=1)

    steps: int = setting(TRAINING, 10_000, "Generator updates.", ge=1, le=MAX_STEPS, usual="10000; less for digits")
    minutes: float | None = setting(TRAINING, None, "Take as many steps as fit in this time.", gt=0, le=10**6)
    batch_size: int = setting(
        TRAINING, 64, "Images per update, over all replicas.", ge=1, le=65536, usual="64; less for digits"
    )
    d_updates: int = setting(TRAINING, 1, "Discriminator updates per step.", ge=1, le=100, usual="by model")
    seed: int = setting(TRAINING, 0, "Fixes the first weights, the noise and the data order.", ge=0, le=MAX_SEED)
    preset: str | None = setting(TRAINING, None, "paper is the restart paper's plain recipe.", choices=["paper"])
    init_from: str | None = setting(TRAINING, None, "Start from the networks of this run.")

    augment: str = setting(REGULARISATION, "none", "none, or any of color,translation,cutout.", usual="by model")
    augment_lead: float = setting(
        REGULARISATION,
        AUGMENT_LEAD,
        "Augment enough to hold the discriminator's lead at this; 0 for every image.",
        ge=0,
        lt=1,
    )
    mirror: str = setting(
        REGULARISATION, "off", "Flip half of the real images. Not for digits or text.", choices=["on", "off"]
    )
    r1: float = setting(REGULARISATION, 0.0, "Weight of the R1 penalty; 0 for none.", ge=0, le=10**6)
    r1_every: int = setting(REGULARISATION, 16, "Steps between R1 penalties, each that much larger.", ge=1, le=1000)

    optimizer: str | None = setting(OPTIMIZER, None, "Sets both players' optimizers.", choices=OPTIMIZERS)
    g_optimizer: str = setting(OPTIMIZER, "adam", "The generator's optimizer.", choices=OPTIMIZERS)
    d_optimizer: str = setting(OPTIMIZER, "adam", "The discriminator's optimizer.", choices=OPTIMIZERS)
    rate: float | None = setting(OPTIMIZER, None, "Sets both players' first rates.", gt=0, le=MAX_RATE)
    g_rate: float = setting(OPTIMIZER, 1e-3, "The generator's first rate.", gt=0, le=MAX_RATE, usual="by model")
    d_rate: float = setting(OPTIMIZER, 1e-3, "The discriminator's first rate.", gt=0, le=MAX_RATE, usual="by model")
    adam_beta1: float = setting(OPTIMIZER, 0.5, "Decay of Adam's first moment.", ge=0, lt=1, usual="by model")
    adam_beta2: float = setting(OPTIMIZER, 0.999, "Decay of Adam's second moment.", ge=0, lt=1, usual="by model")
    momentum: float = setting(OPTIMIZER, 0.9, "The momentum optimizer's coefficient.", ge=0, lt=1)
    cg_max_beta: float = setting(OPTIMIZER, 0.5, "CG's beta is clipped to this.", ge=0)
    cg_beta_scale: float = setting(OPTIMIZER, 1.0, "Multiplies CG's beta after the clip.", ge=0)
    cg_mu: float = setting(OPTIMIZER, 2.0, "The parameter of cg-hz.", gt=0.25)
    cg_scope: str = setting(OPTIMIZER, "network", "What shares one beta.", choices=SCOPES)
    cg_radius: float | None = setting(OPTIMIZER, None, "Project a CG player's weights onto this ball.", gt=0)

    g_schedule: str = setting(SCHEDULE, "constant", "The generator's schedule.", choices=SCHEDULES)
    d_schedule: str = setting(
        SCHEDULE,
        "restart",
        "The discriminator's schedule.",
        choices=SCHEDULES,
        usual="by model",
    )
    period: str = setting(SCHEDULE, "10%", "restart: the first cycle, as 400 (steps), 40epochs or 10% (of the run).")
    period_factor: float = setting(SCHEDULE, 1.0, "restart: each cycle's length against the last.", gt=0)
    peak_factor: float = setting(SCHEDULE, 0.8, "restart: each peak against the last.", ge=0)
    floor: float = setting(SCHEDULE, 0.2, "restart: the lowest rate, as a share of the first.", ge=0, le=1)
    growth: str = setting(SCHEDULE, "geometric", "restart: how cycles lengthen.", choices=GROWTHS)
    g_power: float = setting(SCHEDULE, 0.5, "power: the generator's exponent.", ge=0)
    d_power: float = setting(SCHEDULE, 0.5, "power: the discriminator's exponent.", ge=0)
    decay_factor: float = setting(SCHEDULE, 0.9, "step: what each drop multiplies the rate by.", gt=0, le=1)
    decay_every: int = setting(SCHEDULE, 10_000, "step: steps between drops.", ge=1)

    monitor_every: int | None = setting(
        RECORDS,
        None,
        "Steps between quick-FID scores; 0 for none.",
        ge=0,
        usual="a tenth of the time; 0 for digits",
    )
    monitor_samples: int = setting(RECORDS, 1000, "Images on each side of a quick-FID score.", ge=2, le=10**6)
    features_path: str | None = setting(RECORDS, None, "The Inception v3 weights, in place of their download.")
    sample_every: int | None = setting(RECORDS, None, "Steps between sample grids.", ge=1, usual="a tenth of the run")
    checkpoint_every: int = setting(RECORDS, 0, "Steps between checkpoints; 0 to go by time alone.", ge=0)
    checkpoint_minutes: float = setting(RECORDS, 2.0, "The longest time between checkpoints.", gt=0)

    precision: str = setting(
        HARDWARE,
        "auto",
        "auto takes bfloat16 where the processor has it.",
        choices=["auto", "float32", "bfloat16"],
    )
    replicas: int | None = setting(
        HARDWARE,
        None,
        "GPUs of this machine, or logical CPU devices.",
        ge=1,
        le=256,
        usual="every GPU, else 1",
    )
    threads: int | None = setting(HARDWARE, None, "CPU threads for one operation.", ge=1, le=4096, usual="every core")
    xla: str = setting(HARDWARE, "auto", "Compile the step; auto does on a single GPU.", choices=["auto", "on", "off"])

    @field_validator("*", mode="before")
    @classmethod
    def _check_kind(cls, value: Any, info: ValidationInfo) -> Any:
        choices = details(str(info.field_name))["choices"]
        if choices and value is not None and value not in choices:
            raise ValueError(f"it is not one of the choices.{suggestion(str(value), choices)}")
        if isinstance(value, bool):
            raise ValueError("it takes no true or false")
        return value

    @field_validator("image_size", mode="before")
    @classmethod
    def _check_image_size(cls, value: Any) -> str | None:
        if value is None:
            return None
        size = parse_size(value)
        if min(size) < MIN_SIDE or max(size) > MAX_SIDE:
            raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE} px")
        return format_size(size)

    @field_validator("augment")
    @classmethod
    def _check_augment(cls, value: str) -> str:
        return ",".join(augmentations_in(value)) or "none"

    @field_validator("period")
    @classmethod
    def _check_period(cls, value: str) -> str:
        match = PERIOD.fullmatch(value)
        if match is None or float(match["amount"] or 1) == 0:
            raise ValueError("it must be a positive length such as 400, 40epochs or 10%")
        return value

    def as_keys(self) -> dict[str, Any]:
        """The settings as TOML holds them."""
        return self.model_dump(by_alias=True, exclude_none=True)

    def replace(self, **changes: Any) -> "Settings":
        return validated(self.as_keys() | changes)


FIELDS = {field.alias or name: field for name, field in Settings.model_fields.items()}


def details(name: str) -> dict[str, Any]:
    """A field's group, choices and usual default."""
    return Settings.model_fields[name].json_schema_extra  # type: ignore[return-value]


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def validated(values: Mapping[str, Any]) -> Settings:
    for key in values:
        if key not in FIELDS:
            raise UserError(f"There is no setting {key!r}.{suggestion(key, FIELDS)}")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        reason = first["msg"].removeprefix("Value error, ").replace("Input", "it").replace("String", "it")
        reason = reason.replace(f"{MAX_RATE:.0f}", f"{MAX_RATE:g}, or it would overflow")
        ending = "" if reason.endswith((".", "?")) else "."
        raise UserError(f"{key} ({flag(key)}) cannot be {first['input']!r}: {reason}{ending}") from None
