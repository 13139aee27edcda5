"""The settings as typed keywords. `python docs/write_settings.py` writes this file from the schema."""

from os import PathLike
from typing import Any, Literal, TypedDict

from tfgan_restart.data.classes import ClassesLike
from tfgan_restart.data.framing import SizeLike


class SettingKeywords(TypedDict, total=False):
    class_name: ClassesLike
    image_size: SizeLike
    crop: str
    transparency: Literal["auto", "keep", "white"]
    model: Any
    model_args: dict[str, Any]
    backbone_path: str | PathLike[str]
    conditional: bool
    width: int
    doublings: int
    latent_size: int
    head_start: bool
    loss: Any
    loss_args: dict[str, Any]
    ema: float
    steps: int
    minutes: float
    batch_size: int
    d_updates: int
    seed: int
    preset: Literal["paper"]
    init_from: str | PathLike[str]
    augment: str
    augment_lead: float
    mirror: bool
    steering: float
    r1: float
    r1_every: int
    optimizer: Any
    g_optimizer: Any
    d_optimizer: Any
    optimizer_args: dict[str, Any]
    g_optimizer_args: dict[str, Any]
    d_optimizer_args: dict[str, Any]
    rate: float
    g_rate: float
    d_rate: float
    adam_beta1: float
    adam_beta2: float
    momentum: float
    cg_max_beta: float
    cg_beta_scale: float
    cg_mu: float
    cg_scope: Literal["network", "variable"]
    cg_radius: float
    g_schedule: Any
    d_schedule: Any
    g_schedule_args: dict[str, Any]
    d_schedule_args: dict[str, Any]
    period: int | str
    period_factor: float
    peak_factor: float
    floor: float
    growth: Literal["geometric", "linear"]
    g_power: float
    d_power: float
    decay_factor: float
    decay_every: int
    monitor_every: int
    monitor_samples: int
    features_path: str | PathLike[str]
    sample_every: int
    checkpoint_every: int
    checkpoint_minutes: float
    precision: Literal["auto", "float32", "bfloat16"]
    replicas: int
    threads: int
    xla: Literal["auto", "on", "off"]
