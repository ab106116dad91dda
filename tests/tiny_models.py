"""Hugging Face models that are small enough to build, and to train, inside a test."""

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
