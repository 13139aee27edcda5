"""How a name such as `"hinge"` becomes the thing itself. Nothing is imported until it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, TypeVar

from tfgan_restart.errors import check_choice


@dataclass(frozen=True)
class Part:
    target: str  # `module:name`. A leading dot stands for this package
    fixed: Mapping[str, Any] = field(default_factory=dict)  # arguments that it always gets
    from_settings: Mapping[str, str] = field(default_factory=dict)  # other arguments, and the setting behind each


Entry = TypeVar("Entry", bound=Part)


class Table(dict[str, Entry]):
    """The parts of one kind, by name."""

    def __init__(self, kind: str, entries: Mapping[str, Entry]) -> None:
        super().__init__(entries)
        self.kind = kind

    def load(self, name: str) -> Any:
        target = self[check_choice(self.kind, name, self)].target
        return resolve_name(f"{__package__}{target}" if target.startswith(".") else target)

    def build(self, name: str, first: Any, settings: Mapping[str, Any]) -> Any:
        make, part = self.load(name), self[name]
        return make(first, **part.fixed, **{argument: settings[key] for argument, key in part.from_settings.items()})
