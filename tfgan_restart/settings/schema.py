"""Every setting of a run, declared once. Flags, TOML keys, validation and the docs' table come from here."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Flag, auto
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, create_model, field_validator

from tfgan_restart.data.framing import CROPS, Framing
from tfgan_restart.errors import UserError, option, suggestion
from tfgan_restart.models.catalog import LOSSES, MODELS
from tfgan_restart.optim.catalog import OPTIMIZERS, SCHEDULES, Growth, Scope
from tfgan_restart.settings.types import (
    MAX_RATE,
    MAX_SIDE,
    MIN_SIDE,
    MOST_DOUBLINGS,
    Arguments,
    Augmentations,
    Classes,
    Decay,
    ImageSize,
    Length,
    OneOf,
    Rate,
)
from tfgan_restart.support.own_code import is_own
from tfgan_restart.support.seeding import MAX_SEED

MAX_STEPS = 10**9
HIDDEN_PATH = "(a path)"

Keys = dict[str, Any]  # settings as TOML holds them
Optimizer = Annotated[str, OneOf(OPTIMIZERS)]
Schedule = Annotated[str, OneOf(SCHEDULES)]


class Tag(Flag):
    NONE = 0
    CHANGEABLE = auto()  # a resumed run may change it
    LOCAL = auto()  # the workers of one job may differ in it
    INCIDENTAL = auto()  # no result depends on it, so it is no part of a study run's identity
    IMAGES = auto()  # it decides the real images, so a study's arms must agree on it
    NETWORKS = auto()  # it shapes the networks, so a run that starts from another cannot change it
    INHERITED = auto()  # such a run takes it over, unless told otherwise
    COST = auto()  # it decides how long a step takes
    PATH = auto()  # it can name a place on this machine
    PART = auto()  # it can name the user's own code, whose arguments are then under the same key with `_args`
    SHORTHAND = auto()  # it sets `g_` and `d_` at once


_MOVABLE = Tag.CHANGEABLE | Tag.LOCAL | Tag.INCIDENTAL | Tag.PATH  # what it names counts by its content
_SHAPE = Tag.NETWORKS | Tag.COST
_HABIT = Tag.CHANGEABLE | Tag.INCIDENTAL


@dataclass(frozen=True)
class About:
    topic: str
    tags: Tag
    usual: str | None  # words for a default that depends on more than the model


@dataclass(frozen=True)
class Topic:
    name: str

    def __call__(self, help: str, tags: Tag = Tag.NONE, *, usual: str | None = None, **field: Any) -> Any:
        extra: dict[str, Any] = {"about": About(self.name, tags, usual)}
        return Field(description=help, json_schema_extra=extra, **field)


_data, _model, _training, _regularisation = map(Topic, ("Data", "Model", "Training", "Regularisation"))
_optimizers = Topic("Optimizers (a player is the generator, g, or the discriminator, d; CG is conjugate gradient)")
_schedules, _records, _hardware = map(Topic, ("Schedules", "Monitoring and checkpoints", "Hardware"))


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_stray_booleans(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("it takes no true or false")
        return value


class Settings(_Strict):
    """A whole run's settings. `defaults.toml` has their defaults, and None here means unset."""

    data: str = _data("digits, a TFDS name, or a folder, zip, tar, .npy or .npz.", _MOVABLE | Tag.IMAGES, min_length=1)
    class_name: Classes | None = _data(
        "Keep a class: a subfolder's name, or a label. Repeat it to keep several.",
        Tag.IMAGES,
        default=None,
        alias="class",
    )
    image_size: ImageSize = _data(
        f"N or HEIGHTxWIDTH, from {MIN_SIDE} to {MAX_SIDE} px.",
        _SHAPE | Tag.IMAGES,
        usual="256 for projected, or near the images' own if less; otherwise 32, 28 for 28 px sets, 64 for faces",
    )
    crop: Annotated[str, OneOf(CROPS)] = _data(
        "face suits aligned CelebA.", Tag.IMAGES | Tag.INHERITED, usual="center; face for celeb_a"
    )
    transparency: Literal["auto", "keep", "white"] = _data(
        "Keep it, or put the images over white. auto keeps it where most use it.", Tag.IMAGES
    )

    model: Annotated[str, OneOf(MODELS)] | None = _model(
        "The pair of networks.", _SHAPE | Tag.PART, usual="projected; dcgan for digits and under 32 px", default=None
    )
    model_args: Arguments | None = _model("Arguments for a model of your own, such as depth=3.", _SHAPE, default=None)
    backbone_path: str | None = _model(
        "A folder with the model's frozen networks, in place of their download.",
        _MOVABLE,
        default=None,
    )
    conditional: bool = _model(
        "Learn the classes, so that a sample can be asked for by class.", Tag.COST | Tag.INHERITED
    )
    width: int = _model(
        "Channels at the finest level.", _SHAPE, ge=1, le=1024, usual="by device, image size and minutes"
    )
    doublings: int = _model(
        "How often a detail stage, which learns on crops, doubles the image. Only projected has one.",
        _SHAPE,
        ge=0,
        le=MOST_DOUBLINGS,
        usual="as many as start from about 64 px",
    )
    latent_size: int = _model("Length of the noise vector.", _SHAPE, ge=1, le=65536)
    head_start: bool = _model(
        "Begin with a generator that has learned flowers, which then learns any photos sooner.",
        Tag.NETWORKS,
        usual="on wherever it fits projected, except in studies",
    )
    loss: Annotated[str, OneOf(LOSSES)] = _model(
        "wasserstein adds the gradient penalty.", Tag.INHERITED | Tag.COST | Tag.PART
    )
    loss_args: Arguments | None = _model(
        "Arguments for the loss, such as gamma=1 for relativistic.", Tag.INHERITED, default=None
    )
    ema: Decay = _model("Decay of the generator's moving average; 0 for none.")

    steps: int = _training(
        "Generator updates.",
        Tag.CHANGEABLE,
        ge=1,
        le=MAX_STEPS,
        usual="15 minutes on a CPU; 10000 on a GPU and in studies; less for digits",
    )
    minutes: float | None = _training("Take as many steps as fit in this time.", default=None, gt=0, le=10**6)
    batch_size: int = _training(
        "Images per update, over all replicas.", Tag.COST, ge=1, le=65536, usual="by device, image size and minutes"
    )
    d_updates: int = _training("Discriminator updates per step.", Tag.COST, ge=1, le=100)
    seed: int = _training("Fixes the first weights, the noise and the data order.", ge=0, le=MAX_SEED)
    preset: Literal["paper"] | None = _training("paper is the restart paper's recipe.", default=None)
    init_from: str | None = _training(
        "Start from the networks of this run, or the generator of this export.", Tag.LOCAL | Tag.PATH, default=None
    )

    augment: Augmentations = _regularisation("none, or any of flip,color,translation,jitter,cutout.", Tag.COST)
    augment_lead: Decay = _regularisation(
        "Augment enough to hold the discriminator's lead at this: the share of pairs in which it scores the real "
        "image above the generated one. 0 augments every image."
    )
    mirror: bool = _regularisation("Flip half of the real images. Not for digits or text.")
    steering: float = _regularisation(
        "Weight of the loss that ties latents to PCA codes of the real images, for variety; 0 for none.", ge=0, le=10**6
    )
    r1: float = _regularisation("Weight of the R1 penalty; 0 for none.", Tag.COST, ge=0, le=10**6)
    r1_every: int = _regularisation("Steps between R1 penalties, each that much larger.", Tag.COST, ge=1, le=1000)

    optimizer: Optimizer | None = _optimizers("Sets both players' optimizers.", Tag.SHORTHAND, default=None)
    g_optimizer: Optimizer = _optimizers("The generator's optimizer.", Tag.PART)
    d_optimizer: Optimizer = _optimizers("The discriminator's optimizer.", Tag.PART)
    optimizer_args: Arguments | None = _optimizers(
        "Sets both optimizers' arguments, such as rho=0.8.", Tag.SHORTHAND, default=None
    )
    g_optimizer_args: Arguments | None = _optimizers("Arguments for the generator's optimizer.", default=None)
    d_optimizer_args: Arguments | None = _optimizers("Arguments for the discriminator's optimizer.", default=None)
    rate: Rate | None = _optimizers("Sets both players' first rates.", Tag.SHORTHAND, default=None)
    g_rate: Rate = _optimizers("The generator's first rate.", usual="by model and optimizer")
    d_rate: Rate = _optimizers("The discriminator's first rate.", usual="by model and optimizer")
    adam_beta1: Decay = _optimizers("Decay of the first moment, in Adam and its kin.")
    adam_beta2: Decay = _optimizers("Decay of their second moment.")
    momentum: Decay = _optimizers("The momentum optimizer's coefficient.")
    cg_max_beta: float = _optimizers("CG's beta is clipped to this.", ge=0)
    cg_beta_scale: float = _optimizers("Multiplies CG's beta after the clip.", ge=0)
    cg_mu: float = _optimizers("The parameter of cg-hz.", gt=0.25)
    cg_scope: Scope = _optimizers("What shares one beta.")
    cg_radius: float | None = _optimizers("Project a CG player's weights onto this ball.", default=None, gt=0)

    g_schedule: Schedule = _schedules("The generator's schedule.", Tag.PART)
    d_schedule: Schedule = _schedules("The discriminator's schedule.", Tag.PART)
    g_schedule_args: Arguments | None = _schedules("Arguments for the generator's schedule.", default=None)
    d_schedule_args: Arguments | None = _schedules("Arguments for the discriminator's schedule.", default=None)
    period: Length = _schedules("restart: the first cycle, as 400 (steps), 40epochs or 10% (of the run).")
    period_factor: float = _schedules("restart: each cycle's length against the last.", gt=0)
    peak_factor: float = _schedules("restart: each peak against the last.", ge=0)
    floor: float = _schedules("restart: the lowest rate, as a share of the first.", ge=0, le=1)
    growth: Growth = _schedules("restart: how cycles lengthen.")
    g_power: float = _schedules("power: the generator's exponent.", ge=0)
    d_power: float = _schedules("power: the discriminator's exponent.", ge=0)
    decay_factor: float = _schedules("step: what each drop multiplies the rate by.", gt=0, le=1)
    decay_every: int = _schedules("step: steps between drops.", ge=1)

    monitor_every: int | None = _records(
        "Steps between scores of quick-FID, a cheap FID with a scale of its own; 0 for none.",
        Tag.CHANGEABLE | Tag.LOCAL,
        default=None,
        ge=0,
        usual="a tenth of the time; 0 for digits",
    )
    monitor_samples: int = _records("Images on each side of a quick-FID score.", Tag.CHANGEABLE, ge=2, le=10**6)
    features_path: str | None = _records(
        "The Inception v3 weights, in place of their download.", _MOVABLE, default=None
    )
    sample_every: int = _records("Steps between sample grids.", _HABIT, ge=1, usual="a tenth of the run")
    checkpoint_every: int = _records("Steps between checkpoints; 0 to go by time alone.", _HABIT, ge=0)
    checkpoint_minutes: float = _records("The longest time between checkpoints.", _HABIT, gt=0)

    precision: Literal["auto", "float32", "bfloat16"] = _hardware(
        "auto takes bfloat16 where the processor has it.", Tag.CHANGEABLE | Tag.COST
    )
    replicas: int | None = _hardware(
        "GPUs of this machine, or logical CPU devices.",
        Tag.CHANGEABLE | Tag.COST,
        default=None,
        ge=1,
        le=256,
        usual="a GPU for each 64 images of the batch, and at least 1",
    )
    threads: int | None = _hardware(
        "CPU threads for one operation.", _HABIT | Tag.LOCAL, default=None, ge=1, le=4096, usual="every core"
    )
    xla: Literal["auto", "on", "off"] = _hardware("Compile the step; auto does on a single GPU.", Tag.CHANGEABLE)

    @property
    def framing(self) -> Framing:
        return Framing(self.image_size, self.crop, self.transparency == "keep")

    def period_in_steps(self, image_count: int) -> int:
        """An epoch is the steps in which the discriminator sees each image once."""
        return self.period.in_steps(self.steps, image_count / (self.batch_size * self.d_updates))

    def as_keys(self, only: Tag | None = None, without: Tag = Tag.NONE) -> Keys:
        wanted = set(FIELDS if only is None else tagged(only)) - set(tagged(without))
        return {k: v for k, v in self.model_dump(by_alias=True, exclude_none=True).items() if k in wanted}

    def replace(self, **changes: Any) -> Settings:
        return validated(self.as_keys() | changes)


FIELDS = {field.alias or name: field for name, field in Settings.model_fields.items()}
_optional: Keys = {key: (field.rebuild_annotation(), None) for key, field in FIELDS.items()}
_Some = create_model("Some", __base__=_Strict, **_optional)


def about(key: str) -> About:
    return FIELDS[key].json_schema_extra["about"]  # type: ignore[index, return-value]


def tagged(tags: Tag) -> list[str]:
    """The keys that have any of these tags."""
    return [key for key in FIELDS if about(key).tags & tags]


def own_parts(keys: Keys) -> Keys:
    return {key: keys[key] for key in tagged(Tag.PART) if is_own(keys.get(key))}


def without_paths(value: Any) -> Any:
    """A value fit to share: any text in it that could be a path, at any depth, is `HIDDEN_PATH`."""
    if isinstance(value, dict):
        return {without_paths(key): without_paths(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(without_paths, value))
    return HIDDEN_PATH if isinstance(value, str) and ("/" in value or "\\" in value) else value


def kind_of(key: str) -> Any:
    """A setting's type, without its limits or None."""
    kind: Any = FIELDS[key].annotation
    while get_origin(kind) in (Union, Annotated):
        kind = get_args(kind)[0]
    return kind


def choices(key: str) -> list[str]:
    def within(kind: Any) -> list[str]:
        if isinstance(kind, OneOf) or get_origin(kind) is Literal:
            return list(kind.names if isinstance(kind, OneOf) else get_args(kind))
        return [name for part in get_args(kind) for name in within(part)]

    return within(FIELDS[key].rebuild_annotation())


def validated(values: Mapping[str, Any]) -> Settings:
    return _validate(Settings, values)


def checked(values: Mapping[str, Any]) -> Keys:
    """Some settings, in their usual spelling."""
    return _validate(_Some, values).model_dump(exclude_unset=True)


def _validate(schema: type[BaseModel], values: Mapping[str, Any]) -> Any:
    for key in values:
        if key not in FIELDS:
            raise UserError(f"There is no setting {key!r}.{suggestion(key, FIELDS)}")
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "missing":
            raise UserError(f"The setting {key} is missing.") from None
        reason = first["msg"].removeprefix("Value error, ").replace("Input", "it").replace("String", "it")
        reason = reason.replace(f"{MAX_RATE:.0f}", f"{MAX_RATE:g}, or it would overflow")
        if first["type"] == "literal_error":
            reason = f"it is not one of the choices.{suggestion(str(first['input']), choices(key))}"
        ending = "" if reason.endswith((".", "?")) else "."
        raise UserError(f"{option(key)} cannot be {reprlib.repr(first['input'])}: {reason}{ending}") from None
