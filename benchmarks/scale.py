"""Long Docs, long streams, and more than one process."""

from .peers import OURS, ready
from .probe import probe
from .runs import Workspace
from .tables import figure, table

CORPORA = ("ag_news", "conll2003")
_WAYS = {
    "pipe": ("`nlp.pipe`", "pipe"),
    "pipe_2": ("`nlp.pipe(n_process=2)`", "pipe"),
    "tokenizer_2": ("The same with only a tokenizer", "pipe"),
    "predict": ("`predict`", "predict"),
    "predict_ray": ("`predict --ray --workers 2`", "predict"),
}


def train(workspace: Workspace) -> None:
    for run in OURS.values():
        workspace.train(run)


def report(workspace: Workspace) -> str:
    sizes, rates = [], []
    for title, run in OURS.items():
        model, corpus = ready(workspace, run), workspace.split(run.corpus, "train")
        long = probe(workspace, "long_document", model, corpus)
        streams = (probe(workspace, name, model, corpus) for name in ("stream", "tokenizer_stream"))
        memory = (", ".join(f"{each['megabytes'][i]:,.0f}" for i in (0, 4, 9)) for each in streams)
        short_time, long_time = long["seconds"]
        times = figure(long_time, 2), figure(long_time / short_time, 1), figure(long["peak_gb"], 1)
        sizes.append([title, *times, *memory])
        rates.append(probe(workspace, "processes", model, corpus))
    header = ["Model", "1,000,000 characters, s", "Against 100,000", "Peak, GB"]
    header += ["MB after 100,000, 500,000 and 1,000,000 texts", "The same with only its tokenizer"]
    rows = [
        [way, *(f"{round(rate[key], -2):,.0f} ({rate[key] / rate[base]:.2f})" for rate in rates)]
        for key, (way, base) in _WAYS.items()
    ]
    return "\n".join([table(header, sizes), table(["Words a second", *OURS], rows)])
