"""Architectures for text classification."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from spacy.util import registry
from thinc.api import Model

from .border import Training
from .compiled.classifier import compile_classifier
from .nn import text_encoders
from .nn.classifier import ClassifierNetwork
from .nn.heads import CVAESettings
from .task import Batch, Scoring, compiled, embed, part_settings, task_model


@registry.architectures("spacy-uq.TextClassifier.v1")
def text_classifier(
    tok2vec: Model,
    encoder: Callable,
    input_dropout: float = 0.2,
    dropout: float = 0.3,
    mc_dropout: float = 0.3,
    latent_width: int = 32,
    beta: float = 1.0,
    beta_warmup_epochs: float = 0.0,
    free_bits: float = 0.5,
    prior_weight: float = 0.5,
    max_length: int | None = None,
    learn_rate_factor: float = 1.0,
    mixed_precision: bool = False,
) -> Model:
    """Token vectors, an encoder, and the head that the component's `mode` picks."""
    if max_length is not None and max_length < 1:
        raise ValueError(f"max_length must be at least 1, or null for no limit: got {max_length}.")
    build = partial(
        ClassifierNetwork,
        encoder=encoder,
        cvae=CVAESettings(latent_width, beta, beta_warmup_epochs, free_bits, prior_weight),
        input_dropout=input_dropout,
        dropout=dropout,
        mc_dropout=mc_dropout,
    )
    model = task_model(
        "text_classifier",
        _forward,
        build,
        Training(learn_rate_factor, mixed_precision),
        tok2vec=tok2vec,
    )
    model.attrs["scoring"] = Scoring(
        max_length=max_length, mc_dropout=mc_dropout, **part_settings("encoder", encoder)
    )
    return model


def _forward(model: Model, batch: Batch, is_train: bool) -> tuple[Any, Callable]:
    limit = model.attrs["scoring"].settings["max_length"]
    if not is_train and (network := compiled(model, compile_classifier)):
        tok2vec = model.get_ref("tok2vec")
        return network(tok2vec, batch.docs, limit, **batch.arguments), lambda _: None
    tokens, lengths, backprop_tokens = embed(model, "tok2vec", batch.docs, is_train, limit)
    inputs = {"tokens": tokens, "lengths": torch.tensor(lengths), **batch.arguments}
    output, backprop = model.get_ref("network")(inputs, is_train)
    return output, lambda gradient: backprop_tokens(backprop(gradient))


@registry.architectures("spacy-uq.TextCNN.v1")
def text_cnn(sizes: list[int], channels: int, with_mean: bool) -> Callable:
    return partial(text_encoders.CNNEncoder, sizes=sizes, channels=channels, with_mean=with_mean)


@registry.architectures("spacy-uq.TextLSTM.v1")
def text_lstm(hidden_width: int = 56) -> Callable:
    return partial(text_encoders.LSTMEncoder, hidden_width=hidden_width)


@registry.architectures("spacy-uq.TextTransformer.v1")
def text_transformer(heads: int = 8, inner_width: int = 256) -> Callable:
    return partial(text_encoders.TransformerEncoder, heads=heads, inner_width=inner_width)


@registry.architectures("spacy-uq.TextMean.v1")
def text_mean() -> Callable:
    return text_encoders.MeanEncoder
