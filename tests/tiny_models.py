"""Hugging Face models that are small enough to build, and to train, inside a test."""

import re
import string

import torch

WINDOW = 24
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]


def tiny_tokenizer(words=()):
    """Knows `words` whole, and spells any other word out, a piece a character."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    characters = string.ascii_letters + string.digits + string.punctuation
    pieces = dict.fromkeys([*_SPECIAL, *characters, *(f"##{c}" for c in characters), *words])
    tokenizer = Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(pieces)}))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    special = {f"{piece[1:-1].lower()}_token": piece for piece in _SPECIAL}
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=WINDOW, **special)


def tiny_model(architecture, tokenizer, labels=("no", "yes"), **settings):
    import transformers

    model_class = getattr(transformers, architecture)
    config = model_class.config_class(
        **{
            "vocab_size": len(tokenizer),
            "hidden_size": 16,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "intermediate_size": 16,
            "max_position_embeddings": WINDOW,
            "initializer_range": 0.3,
            "id2label": dict(enumerate(labels)),
        }
        | settings
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return model_class(config).eval()


def save_tiny(folder, architecture, labels=("no", "yes"), words=(), **settings):
    """An untrained model in `folder`, which is returned."""
    tokenizer = tiny_tokenizer(words)
    tiny_model(architecture, tokenizer, labels, **settings).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def train_tiny(folder, rows, task):
    """For `task`, on rows that have a text, a label and spans. Returns `folder`."""
    texts = [row["text"] for row in rows]
    words = sorted({word for text in texts for word in re.findall(r"\w+", text)})
    tokenizer = tiny_tokenizer(words)
    tokenizer.model_max_length = 128
    batch = tokenizer(texts, padding=True, return_offsets_mapping=True, return_tensors="pt")
    offsets = batch.pop("offset_mapping").tolist()
    if task == "textcat":
        architecture, names = "BertForSequenceClassification", [row["label"] for row in rows]
        labels = sorted(set(names))
        targets = torch.tensor(list(map(labels.index, names)))
    else:
        architecture, pairs = "BertForTokenClassification", zip(rows, offsets, strict=True)
        tags = [[_iob(row["spans"], *piece) for piece in pieces] for row, pieces in pairs]
        labels = sorted({tag for some in tags for tag in some})
        targets = torch.tensor([list(map(labels.index, some)) for some in tags])
        targets[batch["attention_mask"] == 0] = -100
    settings = {"max_position_embeddings": 128, "initializer_range": 0.1, "hidden_size": 32}
    model = tiny_model(architecture, tokenizer, labels, **settings)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    with torch.no_grad():  # or it learns the places by heart
        model.bert.embeddings.position_embeddings.weight.zero_().requires_grad_(False)
    for _ in range(6):
        for part in torch.arange(len(rows)).split(24):
            optimizer.zero_grad()
            model(**{k: v[part] for k, v in batch.items()}, labels=targets[part]).loss.backward()
            optimizer.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _iob(spans, start, end):
    for span in spans:
        if span["start"] <= start < end <= span["end"]:
            return f"{'B' if start == span['start'] else 'I'}-{span['label']}"
    return "O"
