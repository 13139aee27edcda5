"""The types of settings that Python lacks, each with its spelling in a file."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator
from pydantic_core import CoreSchema, core_schema

from tfgan_restart.data.classes import class_list
from tfgan_restart.data.framing import Size, format_size, parse_size
from tfgan_restart.models.catalog import augmentations_in

MIN_SIDE, MAX_SIDE = 16, 256
# Above this, the square of one update's change to a weight overflows float32.
MAX_RATE = 1e19


@dataclass(frozen=True, eq=False)
class OneOf:
    """A `Literal` of the names in a table."""

    names: Collection[str]

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        return core_schema.literal_schema(list(self.names))


@dataclass(frozen=True)
class Period:
    amount: float
    unit: str = ""  # steps, or else "epochs" or "%"

    @classmethod
    def parse(cls, value: Any) -> Self:
        match = re.fullmatch(r"([1-9]\d{0,17})|(\d{0,17}\.?\d{1,17}) ?(epoch|%)(?:(?<=h)s)?", str(value))
        if match is None or float(match[1] or match[2]) == 0:
            raise ValueError("it must be a positive length such as 400, 40epochs or 10%")
        return cls(int(match[1])) if match[1] else cls(float(match[2]), match[3].replace("epoch", "epochs"))

    def in_steps(self, run_steps: int, epoch_steps: float) -> int:
        return max(1, round(self.amount * {"": 1, "%": run_steps / 100, "epochs": epoch_steps}[self.unit]))

    def __str__(self) -> str:
        return f"{Decimal(str(self.amount)).normalize():f}{self.unit}"


def _image_size(value: Any) -> Size:
    size = parse_size(value)
    if min(size) < MIN_SIDE or max(size) > MAX_SIDE:
        raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE} px")
    return size


ImageSize = Annotated[Size, BeforeValidator(_image_size), PlainSerializer(format_size)]
Length = Annotated[Period, PlainValidator(Period.parse), PlainSerializer(str)]
Augmentations = Annotated[
    list[str], BeforeValidator(augmentations_in), PlainSerializer(lambda a: ",".join(a) or "none")
]
Classes = Annotated[
    list[str], BeforeValidator(class_list), PlainSerializer(lambda names: names[0] if len(names) == 1 else names)
]
Rate = Annotated[float, Field(gt=0, le=MAX_RATE)]
Decay = Annotated[float, Field(ge=0, lt=1)]
