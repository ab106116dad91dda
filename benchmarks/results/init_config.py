"""What `uanet_ner` scores with the config that `spacy init config` writes for it."""

from ..runs import Run, Workspace
from ..scoring import test_scores

CORPORA = ("conll2003",)
_RUN = Run("init-vectors-conll2003-0", "stock:uanet_ner", "conll2003", {"system.seed": 0}, True)


def train(workspace: Workspace) -> None:
    workspace.train(_RUN)


def report(workspace: Workspace) -> str:
    f1 = 100 * test_scores(workspace, _RUN)["ents_f"]
    return f"""
`spacy init config` gives `uanet_ner` the same network as `ner.cfg`. Trained to its end with that
config and the same vectors, one seed has an F1 of {f1:.2f}.
"""
