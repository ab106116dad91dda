"""The files of an export, which are checked against the pipeline before they are handed over."""

import json
import math
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from spacy.language import Language
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from ...models.few_shot import spelling
from ...models.few_shot.architecture import ARCHITECTURES, FewShotShim, head_of, spells_pieces
from ...models.few_shot.inputs import readable
from ...models.pretrained.bert_graph import FAMILIES, can_convert
from ...models.pretrained.checkpoint import Checkpoint
from ...models.pretrained.frozen import encoder_of
from ...models.pretrained.graph import Graph
from ...models.pretrained.onnx_model import OnnxModel
from ...models.task import network_of
from ...pipeline.annotation.export import results
from ...pipeline.components.huggingface import HuggingFace
from ...pipeline.components.textcat import UQTextCategorizer
from ...pipeline.sources.inner import inner_pipelines_of
from ...pipeline.sources.protocol import Source
from . import predict, scores
from .answers import answers

FILES = ("model.onnx", "tokenizer.json", "predict.py")
_TOLERANCE = 2e-3  # Novelty is a percentile, which magnifies the rounding of a distance.
_MIXED_TEXTS, _LABELS_TRIED = 24, 40
_AWKWARD_TEXTS = (
    "",
    " ",
    "\t \n",
    "?",
    "I was charged TWICE for order #4471, and nobody's answered!",
    "A literal [SEP], [CLS], <s> or </s> is only text.",
    "Zoë paid 12,50 € in São Paulo 😀  \n二重に請求されました. Где моя посылка?",
)


def _checkpoint_of(source: Source) -> Checkpoint | None:
    """Return the classifier's encoder, if it has one. Raise ValueError if it cannot be exported."""
    if not source.task.startswith("textcat"):
        raise ValueError("it is not a text classifier. Serve entities and tags with spaCy.")
    if inner_pipelines_of(source):
        raise ValueError("a cascade is two models. Serve it with spaCy, or export one of the two.")
    checkpoint, is_old = None, False
    if isinstance(source, HuggingFace):
        checkpoint = source.load().classifier.checkpoint
    elif isinstance(source, UQTextCategorizer) and isinstance(
        network_of(source.model), FewShotShim
    ):
        checkpoint = encoder_of(source.model).checkpoint if source.model.shims else None
        is_old = head_of(source.model).module.spelling_share and not spells_pieces(source.model)
    else:
        raise ValueError(
            "its network reads spaCy's tokens. Serve it with spaCy, or train a classifier that "
            "can be exported: pass --config textcat_few_shot to `spacy-uq train`."
        )
    if is_old or (checkpoint and not checkpoint.cuts_evenly):
        raise ValueError(
            "it reads texts as an earlier release did, which ONNX cannot repeat. Train it again "
            f"with `spacy-uq train` or {ARCHITECTURES[1]}. For a Hugging Face model, calibrate "
            "hf:NAME again."
        )
    if checkpoint and not (
        isinstance(checkpoint.model, OnnxModel) or can_convert(checkpoint.model)
    ):
        raise ValueError(
            f"its encoder is {checkpoint.model.config.model_type}, and the export can hold only "
            f"the usual forms of {', '.join(FAMILIES)}, under 2 GB. Use one of those, as `train` "
            "does by default, or serve it with spaCy."
        )
    return checkpoint


def _character_tokenizer() -> Tokenizer:
    """A piece for each character, for a classifier that has no encoder."""
    characters = (chr(code) for code in range(spelling.N_CHARACTERS) if not 0xD800 <= code < 0xE000)
    vocabulary = {character: number for number, character in enumerate(characters)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, spelling.UNKNOWN))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    return tokenizer


def _whole_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """The model's tokenizer, made to do what `windows_to_pool` does before it cuts a text."""
    description = json.loads(checkpoint.tokenizer.to_str())
    # Without these entries, a literal "[SEP]" is read as text.
    description["added_tokens"] = [x for x in description["added_tokens"] if not x["special"]]
    steps = [
        {"type": "Replace", "pattern": {"Regex": r"\A[\s\x1c-\x1f]+\z"}, "content": " "},
        {"type": "Prepend", "prepend": prompt} if (prompt := checkpoint.pooling.prompt) else None,
        description["normalizer"],
    ]
    description["normalizer"] = {"type": "Sequence", "normalizers": list(filter(None, steps))}
    return Tokenizer.from_str(json.dumps(description))


def _scores(source: Any, checkpoint: Checkpoint | None, tokenizer: Tokenizer) -> scores.RawScores:
    ids = Graph("head_").input("input_ids", np.int64, ["pieces"])
    if checkpoint is None:
        pieces = (tokenizer.id_to_token(x) or "" for x in range(tokenizer.get_vocab_size()))
        text = scores.TextIds(ids, 0, 0, list(map(spelling.letters, pieces)))
    else:
        (window,) = checkpoint.windows_to_pool(["a"])
        numbers = checkpoint.tokenizer.get_vocab().values()
        as_text = spelling.pieces_as_text(checkpoint.tokenizer, range(max(numbers) + 1))
        ends = window.own.start, len(window.ids) - window.own.stop
        text = scores.TextIds(ids, *ends, list(map(spelling.letters, as_text)))
    if isinstance(source, HuggingFace):
        assert checkpoint is not None
        return scores.of_fine_tuned(text, checkpoint, source.task == "textcat")
    size = source.scoring_settings()["window"]
    return scores.of_few_shot(text, checkpoint, size, head_of(source.model).module)


def _trial_texts(source: Source, tokenizer: Tokenizer) -> list[str]:
    """Make texts from the labels' names, since a pipeline keeps none of the user's texts."""
    draw, names = random.Random(0), [readable(label) or label for label in source.labels]
    words = [*names, *" ".join(_AWKWARD_TEXTS).split()]
    mixed = [" ".join(draw.choices(words, k=draw.randint(2, 12))) for _ in range(_MIXED_TEXTS)]
    added = " ".join(token.content for token in tokenizer.get_added_tokens_decoder().values())
    return [*_AWKWARD_TEXTS, *names[:_LABELS_TRIED], *mixed, added, " ".join(mixed * 2)]


def _agree(got: Any, expected: Any) -> bool:
    if isinstance(got, float) and isinstance(expected, float):
        return math.isclose(got, expected, abs_tol=_TOLERANCE)
    if isinstance(got, list) and isinstance(expected, list):
        return sorted(got) == sorted(expected)  # Rounding may reorder labels that tie.
    return got == expected


def _check(files: dict[str, bytes], nlp: Language, source: Source, texts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        classify = predict.Classifier(folder)
    for text, expected in zip(texts, results(nlp, texts, source.filed_under), strict=True):
        for key, got in classify(text).items():
            if not _agree(got, expected[key]):
                raise ValueError(
                    f"for the text {text[:60]!r}, the export's {key} is {got} and the pipeline's "
                    f"is {expected[key]}. Serve it with spaCy, and please report this."
                )


def export_files(nlp: Language, source: Source) -> dict[str, bytes]:
    """Return the content of each of `FILES`, or raise a ValueError that says what to use."""
    checkpoint = _checkpoint_of(source)
    if (calibration := source.calibration.current()) is None:
        raise ValueError(
            "it has no calibration that holds, so it promises nothing. Run `spacy-uq calibrate`."
        )
    tokenizer = _character_tokenizer() if checkpoint is None else _whole_tokenizer(checkpoint)
    raw = _scores(source, checkpoint, tokenizer)
    # With these, a service can check that its tokenizer gives the pieces that the promises rest on.
    text = " ".join(_AWKWARD_TEXTS)
    sample = {"text": text, "input_ids": json.dumps(tokenizer.encode(text).ids)}
    outputs = answers(calibration, source.labels, raw)
    graph = raw.probs.graph.to_bytes(outputs, **sample, tokenizers=tokenizers.__version__)
    contents = graph, tokenizer.to_str().encode(), Path(predict.__file__).read_bytes()
    files = dict(zip(FILES, contents, strict=True))
    _check(files, nlp, source, _trial_texts(source, tokenizer))
    return files
