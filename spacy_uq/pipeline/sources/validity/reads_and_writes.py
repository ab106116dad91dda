"""Which annotations of a Doc a component reads and writes, by the names of spaCy's attributes.

`ORTH` stands for the tokens themselves, and `ENTS` for the entities.
"""

import dis
import inspect
from collections.abc import Iterable, Iterator
from functools import partial
from types import CodeType
from typing import Any

from spacy.attrs import IDS
from spacy.language import Language
from spacy.pipeline import AttributeRuler, SpanRuler, TrainablePipe

from .fingerprint import encoders_of
from .host import Host

_NAME_OF = {number: name for name, number in IDS.items()}
_SYNONYMS = {
    **dict.fromkeys(["ENT_IOB", "ENT_TYPE"], "ENTS"),
    **dict.fromkeys(["SENTS", "IS_SENT_START", "HEAD"], "SENT_START"),
}
# If a component's code uses one of these names, or a component of one of these classes, it is taken
# to change that annotation.
_CHANGED_BY = {
    **dict.fromkeys(["retokenize", "make_doc", "from_docs", "from_array", "as_doc"], "ORTH"),
    "Doc": "ORTH",
    **dict.fromkeys(["set_ents", "EntityRuler", "EntityRecognizer"], "ENTS"),
    **dict.fromkeys(["Sentencizer", "SentenceRecognizer", "DependencyParser"], "SENT_START"),
    "set_morph": "MORPH",
}


def _named(attributes: Iterable[str | int]) -> set[str]:
    """Normalise attribute names. "token.norm", "norm_", "NORM" and its number all give "NORM"."""
    spelt = (x if isinstance(x, str) else _NAME_OF.get(x, "") for x in attributes)
    names = (name.rpartition(".")[2].rstrip("_").upper() for name in spelt if "._." not in name)
    return {_SYNONYMS.get(name, name) for name in names}


def module_of(pipe: object) -> str:
    """Name the module that defines a component, whether that is a function or an instance."""
    return getattr(pipe, "__module__", None) or type(pipe).__module__


def is_users_own(pipe: object) -> bool:
    return module_of(pipe).partition(".")[0] not in ("spacy", "spacy_uq")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _functions_of(called: Any) -> list[tuple[Any, Any]]:
    """List the Python functions that run when the object is called, each with its `self`."""
    if isinstance(called, partial):
        return _functions_of(called.func)
    if inspect.isfunction(called) or inspect.ismethod(called):
        return [(getattr(called, "__func__", called), getattr(called, "__self__", None))]
    methods = (inspect.getattr_static(called, name, None) for name in ("__call__", "pipe"))
    return [(method, called) for method in methods if inspect.isfunction(method)]


def _changed_by_code(pipe: Any) -> Iterator[str]:
    """Yield the attributes that a user's component assigns to, by reading its bytecode.

    Few components declare what they assign. Trying one on a sample text would miss a rule for other
    words, and could be a paid call. Calls are followed within the component's own package only.
    """
    due, done = _functions_of(pipe), set()
    packages = {module_of(function).partition(".")[0] for function, _ in due}
    while due:
        function, owner = due.pop()
        if function in done or module_of(function).partition(".")[0] not in packages:
            continue
        done.add(function)
        scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        steps = list(_instructions(function.__code__))
        for before, step in zip(["", *(each.argrepr for each in steps)], steps, strict=False):
            name, is_of_self = step.argval, before.split(", ")[-1] == "self"
            if step.opname == "STORE_ATTR" and not is_of_self:
                yield name
            elif step.opname.startswith("LOAD_") and "CONST" not in step.opname:
                name = str(name)
                yield _CHANGED_BY.get(name, "")
                used = inspect.getattr_static(owner, name, None) if is_of_self else scope.get(name)
                if is_of_self and inspect.isfunction(used):
                    due.append((used, owner))
                elif callable(used) and not inspect.isclass(used):
                    yield _CHANGED_BY.get(type(used).__name__, "")
                    due += _functions_of(used)


def written_by(nlp: Language, name: str) -> set[str]:
    """Find the annotations that the named component may change."""
    pipe: Any = nlp.get_pipe(name)
    meta = nlp.get_pipe_meta(name)
    written: list[str | int] = [*meta.assigns, *(["ORTH"] if meta.retokenizes else [])]
    if isinstance(pipe, AttributeRuler):
        written += [attribute for rule in pipe.attrs for attribute in rule]
    elif isinstance(pipe, SpanRuler):
        written += ["ENTS"] if pipe.annotate_ents else []
    elif hasattr(type(pipe), "sets_doc_ents"):  # Its factory cannot tell: the model decides.
        written += ["ENTS"] if pipe.sets_doc_ents else []
    elif is_users_own(pipe):
        written += _changed_by_code(pipe)
    return _named(written)


def is_entity_model(nlp: Language, name: str) -> bool:
    """Tell whether the named component sets entities with a model, and not with rules."""
    pipe = nlp.get_pipe(name)
    is_model = isinstance(pipe, TrainablePipe) or module_of(pipe).startswith("spacy_uq.")
    return is_model and "ENTS" in written_by(nlp, name)


def _features(model: Any, host: Host) -> Iterator[str | int]:
    for node in model.walk():
        if node.name == "extract_features":
            yield from node.attrs["columns"]
        elif node.name == "extract_ngrams":
            yield node.attrs["attr"]
        for encoder in encoders_of(node, host):
            yield from _features(encoder.model, host)


def read_by(host: Host, name: str) -> set[str]:
    """Find the annotations that a component requires, or that its model or shared encoder reads."""
    model = getattr(host.nlp.get_pipe(name), "model", None)
    features = _features(model, host) if hasattr(model, "walk") else ()
    return _named(["ORTH", *host.nlp.get_pipe_meta(name).requires, *features])
