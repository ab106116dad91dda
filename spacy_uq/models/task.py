"""A task's model: `tok2vec` layers that feed one torch network."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from spacy.tokens import Doc
from thinc.api import Model, Optimizer

from .border import LazyModuleShim, Training, shim_of, torch_layer
from .word_layer import member_widths, sees_no_context, split

# The network's argument for each layer's output.
_ARGUMENTS = {"tok2vec": "tokens", "refiner_tok2vec": "refiner_tokens"}


class Batch(NamedTuple):
    docs: list[Doc]
    arguments: dict[str, Any]  # for the network, beside the token vectors


class Scoring:
    """The architecture's settings that change a trained model's scores.

    Thinc would save a plain dict with the model, and loading it would undo any override in the
    config. It does not save an instance of a class.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = settings


def part_settings(name: str, builder: Callable | None) -> dict[str, Any]:
    """Those settings of an encoder that change its scores but not the shape of any weight."""
    listed = getattr(getattr(builder, "func", None), "scoring_settings", ())
    return {f"{name}.{key}": builder.keywords[key] for key in listed}  # type: ignore[union-attr]


def task_model(
    name: str,
    forward: Callable,
    build: Callable,
    training: Training,
    **embedders: Model | None,
) -> Model:
    # The references' names matter: `replace_listeners` looks for "tok2vec".
    refs = {key: layer for key, layer in embedders.items() if layer is not None}
    refs["network"] = torch_layer(build, training)
    return Model(name, forward, layers=list(refs.values()), refs=dict(refs))


def network_of(model: Model) -> LazyModuleShim:
    return shim_of(model.get_ref("network"))


def compiled(model: Model, compile_network: Callable) -> Any:
    """Return the network's fast version from `models.compiled`, or None if it has none."""
    if "refiner_tok2vec" in model.ref_names or not sees_no_context(model.get_ref("tok2vec")):
        return None
    return network_of(model).compiled(compile_network)


def initialize(model: Model, docs: Sequence[Doc], **sizes: Any) -> None:
    """Create all weights. `docs` is the whole training set, for layers that count words."""
    filled = [doc for doc in docs if len(doc)]
    sample = [doc[:50].as_doc() for doc in filled[:8]]
    if not sample:
        raise ValueError("Cannot initialize from examples that hold no text.")
    for node in model.walk():
        if "count_words" in node.attrs:
            node.attrs["count_words"](node, filled)
    for ref, size in (("tok2vec", "width"), ("refiner_tok2vec", "refiner_width")):
        if ref in model.ref_names:
            layer = model.get_ref(ref)
            layer.initialize(X=sample)
            # Measured, because a transformer's listener declares no width.
            sizes[size] = int(layer.predict(sample)[0].shape[1])
    if "tok2vec" in model.ref_names and (widths := member_widths(model.get_ref("tok2vec"))):
        sizes["member_widths"] = widths
    network_of(model).create(**sizes)


def listens(model: Model) -> bool:
    """Whether it reads a shared `tok2vec` or `transformer` component."""
    return any(hasattr(node, "upstream_name") for node in model.walk())


def finish_update(model: Model, optimizer: Optimizer) -> None:
    """Take a step. A model of spacy-uq's layers alone then uses the running average of its weights.

    Averaging makes a model more accurate, and spaCy's default optimizer does not do it. A model
    that has other layers is left to the optimizer, since averaging half of it would do harm.
    """
    nodes = list(model.walk())
    shims = [shim for node in nodes for shim in node.shims]
    ours = [shim for shim in shims if isinstance(shim, LazyModuleShim)]
    has_others = listens(model) or len(ours) < len(shims) or any(n.param_names for n in nodes)
    for shim in ours:
        shim.always_average = not has_others
    model.finish_update(optimizer)


def misses_its_encoder(model: Model, doc: Doc) -> bool:
    """Tell whether `model` listens to an encoder that has not run on `doc`.

    In that case spaCy's listeners silently give zeros.
    """
    for node in model.walk():
        if hasattr(node, "upstream_name"):
            return doc._.trf_data is None if "transformer" in node.name else not doc.tensor.size
    return False


def embed(
    model: Model, ref: str, docs: list[Doc], is_train: bool, max_length: int | None = None
) -> tuple[Any, list[int], Callable]:
    """Return the Docs' token vectors as one array, each Doc's count of them, and a backprop."""
    if not is_train and misses_its_encoder(model.get_ref(ref), docs[0]):
        raise ValueError(
            "A spacy-uq component listens to a tok2vec or transformer component that has not run. "
            "Enable that too, or copy it in with nlp.replace_listeners."
        )
    arrays, backprop_arrays = model.get_ref(ref)(docs, is_train)
    kept = arrays if max_length is None else [array[:max_length] for array in arrays]
    lengths = [len(array) for array in kept]

    def backprop(gradients: dict[str, Any]) -> None:
        parts = split(gradients[_ARGUMENTS[ref]], lengths)
        for i, (part, array) in enumerate(zip(parts, arrays, strict=True)):
            if len(part) < len(array):
                parts[i] = model.ops.xp.pad(part, ((0, len(array) - len(part)), (0, 0)))
        backprop_arrays(parts)

    # A transformer gives an empty Doc the shape (0, 0), which cannot be joined to the others.
    return model.ops.xp.concatenate([array for array in kept if len(array)]), lengths, backprop


def skip_update(model: Model, docs: list[Doc]) -> None:
    """Send zero gradients for `docs`, since a shared encoder waits to hear from every listener."""
    for ref in _ARGUMENTS:
        if ref in model.ref_names:
            layer = model.get_ref(ref)
            if listens(layer):
                arrays, backprop = layer.begin_update(docs)
                backprop([model.ops.alloc2f(*array.shape) for array in arrays])
