"""Architectures for entity recognition and tagging."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from spacy.util import registry
from thinc.api import Model

from ..stats.entropy import measure
from .border import Training
from .compiled.sequence import Labelled, compile_labeller
from .layout import hide_breaks, lay_out
from .nn import token_encoders
from .nn.members import Members, wider
from .nn.refiner import Refiner
from .nn.sequence import SequenceLabeller
from .task import Batch, Scoring, compiled, embed, listens, network_of, part_settings, task_model
from .word_layer import give_each_member_one


@registry.architectures("spacy-uq.UANet.v1")
def uanet_v1(
    tok2vec: Model,
    encoder: Callable | None = None,
    refiner: Callable | None = None,
    refiner_tok2vec: Model | None = None,
    input_dropout: float = 0.3,
    dropout: float = 0.3,
    crf: bool = False,
    window: int = 64,
    boundary_dropout: float = 0.3,
    learn_rate_factor: float = 1.0,
    mixed_precision: bool = False,
) -> Model:
    """One network: `UANet.v2` with a single member."""
    return uanet(**locals(), members=[1])


@registry.architectures("spacy-uq.UANet.v2")
def uanet(
    tok2vec: Model,
    members: list[int],
    encoder: Callable | None = None,
    refiner: Callable | None = None,
    refiner_tok2vec: Model | None = None,
    input_dropout: float = 0.2,
    dropout: float = 0.2,
    crf: bool = False,
    window: int = 64,
    boundary_dropout: float = 0.5,
    learn_rate_factor: float = 3.0,
    mixed_precision: bool = False,
) -> Model:
    """Networks that each draft tags from `encoder`'s states, and refine the uncertain ones.

    `members` has a number for each network, which multiplies the widths of `tok2vec`, `encoder` and
    `refiner`. So `[1, 1, 2]` is two networks as they are set, and one that is twice as wide.
    """
    if window < 1:
        raise ValueError(f"window must be at least 1: got {window}.")
    if not members or min(members) < 1:
        raise ValueError(f"members must list whole numbers of 1 or more, not {members}.")
    builds = [
        partial(
            SequenceLabeller,
            encoder=wider(encoder, scale) or token_encoders.Unchanged,
            refiner=wider(refiner, scale),
            crf=crf,
            input_dropout=input_dropout,
            dropout=dropout,
        )
        for scale in members
    ]
    build: Callable = builds[0]
    if members != [1]:
        build = partial(Members, builds)
        give_each_member_one(tok2vec, members)
    forward = partial(_forward, window=window, boundary_dropout=boundary_dropout)
    model = task_model(
        "uanet",
        forward,
        build,
        Training(learn_rate_factor, mixed_precision),
        tok2vec=tok2vec,
        refiner_tok2vec=refiner_tok2vec,
    )
    memory_size = getattr(refiner, "keywords", {}).get("memory_size")
    model.attrs["scoring"] = Scoring(
        window=window, dropout=dropout, memory_size=memory_size, **part_settings("encoder", encoder)
    )
    return model


def _draft_weights(network: torch.nn.Module) -> dict[str, torch.Tensor]:
    weights = network.state_dict()
    return {name: weight for name, weight in weights.items() if not name.startswith("refiner.")}


def _shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}


def adopt_draft(model: Model, trained: Model) -> None:
    """Give `model` the first stage of `trained`, and from now on train only its refiner."""
    ours, theirs = network_of(model), network_of(trained)
    if not isinstance(ours.module, SequenceLabeller) or not ours.module.has_refiner:
        raise ValueError("Only a model with one member and a refiner can start from a draft.")
    if listens(model):
        raise ValueError("A draft cannot stay fixed while it listens to a shared encoder.")
    draft = _draft_weights(theirs.module)
    if _shapes(draft) != _shapes(_draft_weights(ours.module)):
        raise ValueError("The draft must have the same tok2vec and encoder as this config.")
    model.get_ref("tok2vec").from_bytes(trained.get_ref("tok2vec").to_bytes())
    ours.create(**(ours.sizes or {}), fixed_draft=True)
    ours.module.load_state_dict(draft, strict=False)


def _forward(
    model: Model, batch: Batch, is_train: bool, *, window: int, boundary_dropout: float
) -> tuple[Any, Callable]:
    """Return a `Loss` in training, and `Labelled` otherwise.

    The argument `breaks` is True at each token that begins a Doc or a known sentence.
    """
    inputs = dict(batch.arguments)
    breaks = inputs.pop("breaks")
    if not is_train and (network := compiled(model, compile_labeller)):
        layout = lay_out(breaks, window)
        return network(model.get_ref("tok2vec"), batch.docs, layout, **inputs), lambda _: None
    inputs["tokens"], lengths, backprop_tokens = embed(model, "tok2vec", batch.docs, is_train)
    fixed_draft = (network_of(model).sizes or {}).get("fixed_draft")
    backprops = [] if fixed_draft else [backprop_tokens]
    if "refiner_tok2vec" in model.ref_names:
        inputs["refiner_tokens"], _, second = embed(model, "refiner_tok2vec", batch.docs, is_train)
        backprops.append(second)
    if len(breaks) != len(inputs["tokens"]):
        raise ValueError("UANet needs a tok2vec layer that gives one row a token.")
    if is_train:
        breaks = hide_breaks(breaks, lengths, boundary_dropout)
    inputs["windows"] = lay_out(breaks, window).as_windows()
    inputs["word"] = torch.from_numpy(inputs["word"])  # a tensor, so that it stays on the CPU
    output, backprop_network = model.get_ref("network")(inputs, is_train)

    def backprop(gradient: Any) -> None:
        gradients = backprop_network(gradient)
        for backprop_embedding in backprops:
            backprop_embedding(gradients)

    return output if is_train else Labelled(measure(output.draft), *output[1:]), backprop


@registry.architectures("spacy-uq.BiLSTM.v1")
def bilstm(hidden_width: int = 128) -> Callable:
    return partial(token_encoders.BiLSTM, hidden_width=hidden_width)


@registry.architectures("spacy-uq.VariationalBiLSTM.v1")
def variational_bilstm(hidden_width: int = 200, dropout: float = 0.25) -> Callable:
    return partial(token_encoders.VariationalBiLSTM, hidden_width=hidden_width, dropout=dropout)


@registry.architectures("spacy-uq.RelativeTransformer.v1")
def relative_transformer(
    width: int, heads: int, depth: int, dropout: float = 0.15, attention_dropout: float = 0.05
) -> Callable:
    return partial(
        token_encoders.RelativeTransformer,
        width=width,
        heads=heads,
        depth=depth,
        dropout=dropout,
        attention_dropout=attention_dropout,
    )


@registry.architectures("spacy-uq.Refiner.v1")
def refiner(
    width: int = 96,
    heads: int = 4,
    depth: int = 1,
    dropout: float = 0.15,
    attention_dropout: float = 0.05,
    read_states: bool = True,
    read_labels: bool = True,
    memory_size: int = 10,
    min_training_entropy: float = 0.02,
    learn_rate_factor: float = 1.0,
) -> Callable:
    return partial(
        Refiner,
        width=width,
        heads=heads,
        depth=depth,
        dropout=dropout,
        attention_dropout=attention_dropout,
        read_states=read_states,
        read_labels=read_labels,
        memory_size=memory_size,
        min_training_entropy=min_training_entropy,
        learn_rate_factor=learn_rate_factor,
    )
