"""How a sentence encoder was trained to make one vector of a text, as its own files declare."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .hub import ModelFiles
from .windows import Window

# Older versions of sentence-transformers save a flag for each mode, and newer ones its name.
_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


class Pooling(NamedTuple):
    mode: str = "mean"
    prompt: str = ""  # This goes before every text.
    includes_prompt: bool = True  # The prompt's own pieces are pooled too.

    @classmethod
    def declared_in(cls, files: ModelFiles) -> "Pooling":
        """Read what sentence-transformers saves beside a model. Other models get the mean."""
        if not (modules := files.read_json("modules.json")):
            return cls()
        folders = [module["path"] for module in modules if module["type"].endswith("Pooling")]
        config = (files.read_json(f"{folders[0]}/config.json") if folders else None) or {}
        modes = config.get("pooling_mode") or [x for flag, x in _FLAGS.items() if config.get(flag)]
        modes = [modes] if isinstance(modes, str) else modes
        # Where several are declared, the mean is left to the other layers.
        mode = next((mode for mode in modes if mode in _FLAGS.values()), "mean")
        prompt = _prompt(files.read_json("config_sentence_transformers.json") or {})
        return cls(mode, prompt, config.get("include_prompt", True) or not prompt)

    def sums(self, window: Window, states: Tensor) -> tuple[Tensor, int]:
        """Pool a window's (pieces, layers, width), and return that times its count of pieces.

        The last layer is pooled as the model was trained, and the others by their mean.
        """
        if not self.includes_prompt:
            states = states[min(window.own.start, len(states) - 1) :]
        sums = states.sum(dim=0)
        if self.mode != "mean":
            sums[-1] = len(states) * _pooled(self.mode, states[:, -1])
        return sums, len(states)


def _prompt(config: dict[str, Any]) -> str:
    """Return the prompt for classification, or else the default. A search's is never used."""
    prompts = config.get("prompts") or {}
    names = [name for name in prompts if name.lower() == "classification"]
    return prompts.get(names[0] if names else config.get("default_prompt_name")) or ""


def _pooled(mode: str, states: Tensor) -> Tensor:
    if mode == "max":
        return states.amax(dim=0)
    if mode == "weightedmean":  # A piece weighs as much as its position, counted from 1.
        weights = torch.arange(1, len(states) + 1).to(states)
        return weights @ states / weights.sum()
    return states[0 if mode == "cls" else -1]
