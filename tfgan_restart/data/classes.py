"""Which class each image belongs to."""

from collections import Counter
from collections.abc import Collection, Sequence

from tfgan_restart.errors import UserError

ClassesLike = str | int | Sequence[str | int] | None

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}


def class_list(classes: ClassesLike) -> list[str]:
    """In one order, so that the same choice is always the same."""
    return sorted(
        {str(name) for name in (classes if isinstance(classes, list | tuple) else [classes]) if name is not None}
    )


def in_natural_order(classes: Collection[str]) -> list[str]:
    """Numbers by their value, so that label 10 is the class "10"."""
    return sorted(classes, key=lambda name: (0, int(name), name) if name.isdecimal() else (1, 0, name))


def classes_from_folders(names: Sequence[str], wanted: Collection[str]) -> list[str]:
    """The one level of folders that tells the images apart, leaving out splits such as `train` and `test`."""
    paths = [name.split("/")[:-1] for name in names]
    if wanted:
        paths = [[folder for folder in dict.fromkeys(path) if folder in wanted] for path in paths]
    else:
        everywhere = set.intersection(*map(set, paths))
        paths = [[part for part in path if part not in everywhere and part.lower() not in _SPLITS] for path in paths]
    depths = Counter(map(len, paths))
    if set(depths) == {1}:
        return [path[0] for path in paths]
    if set(depths) == {0}:
        raise UserError("it has no folder for each class")
    examples = [names[next(i for i, path in enumerate(paths) if len(path) == depth)] for depth in sorted(depths)]
    raise UserError(f"its classes are unclear from paths such as {' and '.join(examples[:3])}")
