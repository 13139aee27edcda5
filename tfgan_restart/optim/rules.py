"""The formulas for beta, the share of the last direction that the next one keeps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from keras import ops

Tensor = Any
Vector = list[Tensor]  # one long vector, held as a tensor for each variable


def dot(first: Vector, second: Vector) -> Tensor:
    products = [ops.sum(a * b) for a, b in zip(first, second, strict=True)]
    return ops.sum(ops.stack(products))


def _ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    return ops.divide_no_nan(numerator, denominator)


@dataclass
class Rules:
    """Each rule's beta, from the gradient `g`, the previous gradient `p` and the previous direction `d`.

    A zero denominator gives zero. Only the products that a rule needs are computed.
    """

    g: Vector
    p: Vector
    d: Vector
    mu: float

    def beta(self, rule: str) -> Tensor:
        return getattr(self, rule.replace("-", "_"))

    @cached_property
    def y(self) -> Vector:
        return [g - p for g, p in zip(self.g, self.p, strict=True)]

    @property
    def fr(self) -> Tensor:
        """Fletcher and Reeves."""
        return _ratio(dot(self.g, self.g), dot(self.p, self.p))

    @property
    def prp(self) -> Tensor:
        """Polak, Ribière and Polyak."""
        return _ratio(dot(self.g, self.y), dot(self.p, self.p))

    @property
    def hs(self) -> Tensor:
        """Hestenes and Stiefel."""
        return _ratio(dot(self.g, self.y), dot(self.d, self.y))

    @property
    def dy(self) -> Tensor:
        """Dai and Yuan."""
        return _ratio(dot(self.g, self.g), dot(self.d, self.y))

    @property
    def hz(self) -> Tensor:
        """Hager and Zhang. It divides twice, since the square of `d.y` leaves float32's range early."""
        d_y = dot(self.d, self.y)
        return self.hs - self.mu * _ratio(dot(self.y, self.y), d_y) * _ratio(dot(self.g, self.d), d_y)

    @property
    def hs_dy(self) -> Tensor:
        return ops.relu(ops.minimum(self.hs, self.dy))

    @property
    def fr_prp(self) -> Tensor:
        return ops.relu(ops.minimum(self.fr, self.prp))
