"""Several small networks that learn separately, and answer together."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .network import Loss, Network
from .sequence import SequenceLabeller, TokenSamples, predict_together

_WIDTHS = ("width", "hidden_width", "subword_width")


def wider(build: Any, scale: int) -> Any:
    """Multiply the widths among the settings of `build`, which is a `partial` or None."""
    settings = getattr(build, "keywords", {})
    widths = {name: settings[name] * scale for name in _WIDTHS if name in settings}
    return partial(build, **widths) if widths else build


class Members(Network):
    """Sequence labellers whose probabilities are averaged.

    Each member has a loss of its own, so the members make different mistakes. If `member_widths` is
    given, each reads its own columns of the token vectors. Otherwise they all read every column.
    """

    def __init__(
        self,
        builds: Sequence[Callable[..., SequenceLabeller]],
        *,
        width: int,
        member_widths: Sequence[int] | None = None,
        **sizes: Any,
    ) -> None:
        super().__init__()
        self.member_widths = member_widths
        widths = member_widths or [width] * len(builds)
        if len(widths) != len(builds):
            raise ValueError(f"The saved weights are for {len(widths)} members, not {len(builds)}.")
        self.members: Any = nn.ModuleList(
            build(width=its_width, **sizes) for build, its_width in zip(builds, widths, strict=True)
        )

    @property
    def has_refiner(self) -> bool:
        return self.members[0].has_refiner

    def _columns(self, tokens: Tensor) -> Sequence[Tensor]:
        if self.member_widths is None:
            return [tokens] * len(self.members)
        return tokens.split(list(self.member_widths), dim=1)

    def loss(self, *, tokens: Tensor, **inputs: Any) -> Loss:
        losses = [
            member.loss(tokens=columns, **inputs).total
            for member, columns in zip(self.members, self._columns(tokens), strict=True)
        ]
        return Loss(torch.stack(losses).mean())

    def predict(self, *, tokens: Tensor, **inputs: Any) -> TokenSamples:
        return predict_together(self.members, self._columns(tokens), **inputs)
