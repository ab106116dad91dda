"""Tuning an encoder so that texts lie near their label's name and its other texts.

`few_labels` compares it with the frozen encoder. It is no part of `train`.
"""

import random
from collections.abc import Sequence
from pathlib import Path

import torch
from spacy.util import minibatch
from torch.nn import functional as F
from transformers import AutoModel, AutoTokenizer

from spacy_uq.models.few_shot.inputs import readable

_BATCH, _TEMPERATURE = 32, 0.1


def tune(
    encoder: str, rows: Sequence[tuple[str, str]], folder: Path, epochs: int = 4, rate: float = 1e-4
) -> Path:
    """By a supervised contrastive loss over each batch of texts and its labels' names."""
    torch.manual_seed(0)
    rng = random.Random(0)
    tokenizer, model = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)
    optimizer = torch.optim.AdamW(model.encoder.parameters(), rate, fused=True)
    model.train().embeddings.requires_grad_(False)
    batches = [b for _ in range(epochs) for b in minibatch(rng.sample(rows, len(rows)), _BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, rate, len(batches), pct_start=0.1, cycle_momentum=False
    )

    def placed(texts: list[str]) -> torch.Tensor:
        inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        states = model(**inputs).last_hidden_state * inputs["attention_mask"][:, :, None]
        return F.normalize(states.sum(dim=1), dim=1)

    for batch in batches:
        names = sorted({label for _, label in batch})
        vectors = torch.cat(
            [placed([text for text, _ in batch]), placed(list(map(readable, names)))]
        )
        label = torch.tensor([*(names.index(name) for _, name in batch), *range(len(names))])
        others = ~torch.eye(len(label), dtype=torch.bool)
        alike = (label[:, None] == label) & others
        logs = (vectors @ vectors.T / _TEMPERATURE).masked_fill(~others, -1e4).log_softmax(dim=1)
        (-(logs * alike).sum(dim=1) / alike.sum(dim=1)).mean().backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
