"""The shipped configs, the registry and the order of imports."""

import configparser
import inspect

import pytest
import spacy
from spacy.cli.debug_config import debug_config
from spacy.util import load_config, load_model_from_config, registry

from ..support import ROOT, TEXTS, TRAIN, assert_same, clone, examples_for, train

PAPER = sorted((ROOT / "configs/paper").glob("*.cfg"))
DEFAULTS = ["textcat", "textcat_multilabel", "ner", "tagger"]


def blocks(section):
    """Every nested block that names an architecture."""
    if isinstance(section, dict):
        if "@architectures" in section:
            yield section
        for value in section.values():
            yield from blocks(value)


@pytest.mark.parametrize("name", DEFAULTS)
def test_add_pipe_gives_the_model_of_the_shipped_config(name):
    nlp = load_model_from_config(
        load_config(ROOT / f"configs/{name}.cfg", interpolate=True), auto_fill=True
    )
    (factory,) = nlp.pipe_names
    default = spacy.blank("en")
    default.add_pipe(factory)

    def settings(pipeline):
        for block in blocks(pipeline.config["components"][factory]):
            parameters = inspect.signature(
                registry.architectures.get(block["@architectures"])
            ).parameters
            filled = {key: block.get(key, p.default) for key, p in parameters.items()}
            yield (
                block["@architectures"],
                # An older srsly reads 0.3 as 0.30000000000000004.
                {
                    key: round(value, 9) if isinstance(value, float) else value
                    for key, value in filled.items()
                    if not isinstance(value, dict)
                },
            )

    assert dict(settings(default)) == dict(settings(nlp))


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/**/*.cfg")), ids=lambda path: path.stem)
def test_debug_config_accepts_each_as_shipped(path, capsys):
    debug_config(path, overrides={"paths.train": "train.spacy", "paths.dev": "dev.spacy"})
    assert "Config is valid" in capsys.readouterr().out


@pytest.mark.parametrize("lang", ["de", "zh"])
def test_the_tokenizer_follows_the_language(lang, tmp_path):
    config = load_config(ROOT / "configs/ner.cfg", overrides={"nlp.lang": lang})
    load_model_from_config(config, auto_fill=True).to_disk(tmp_path)
    text = "z.B. 我住在北京"
    words = [token.text for token in spacy.load(tmp_path).make_doc(text)]
    assert words == [token.text for token in spacy.blank(lang)(text)]


@pytest.mark.filterwarnings("ignore:.*max_length")
@pytest.mark.parametrize("path", PAPER, ids=lambda path: path.stem)
def test_paper_configs_train_and_load(path):
    config = load_config(path)
    for block in blocks(config["components"]):
        if block.get("width", 0) > 500:  # the published refiners have 20 million weights
            block["width"] = 28
        if "beta_warmup_epochs" in block:  # or the loss would rise with β
            block["beta_warmup_epochs"] = 0.0
    nlp = load_model_from_config(config, auto_fill=True)
    examples = examples_for(nlp, TRAIN[:12])
    train(nlp, examples, epochs=0)
    optimizer = nlp.create_optimizer()
    losses = [nlp.update(examples, sgd=optimizer)[nlp.pipe_names[0]] for _ in range(6)]
    assert losses[-1] < losses[0]
    assert_same(clone(nlp).pipe(TEXTS[:3]), map(nlp, TEXTS[:3]))


def test_every_registered_name_is_an_entry_point():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    spacy.blank("en")
    for kind in ("architectures", "scorers", "callbacks", "augmenters", "tokenizers"):
        lines = setup["options.entry_points"][f"spacy_{kind}"].strip().splitlines()
        registered = getattr(registry, kind).get_all()
        ours = {name: f for name, f in registered.items() if name.startswith("spacy-uq.")}
        assert set(lines) == {f"{name} = {f.__module__}:{f.__name__}" for name, f in ours.items()}


def test_every_folder_is_packaged():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {path.parent.relative_to(ROOT) for path in ROOT.glob("spacy_uq/**/*.py")}
    folders |= {"spacy_uq" / p.parent.relative_to(ROOT) for p in ROOT.glob("configs/**/*.cfg")}
    assert set(setup["options"]["packages"].split()) == {".".join(f.parts) for f in folders}
