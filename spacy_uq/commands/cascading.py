"""`spacy-uq cascade`."""

from collections.abc import Mapping
from typing import Annotated

from typing_extensions import Unpack

from ..cascades.fitting import cascade_in, join
from ..cascades.routing import RoutingRequest, RoutingSummary
from ..cascades.text_file import fit_on_rows, read_texts
from ..files.reader import Reading
from ..files.write.model_output import ModelOutput
from ..pipeline.storage.loading import ModelLike, open_pipeline
from .figure_files import save_with_report
from .shell import flags
from .shell.declaration import Flag, command
from .shell.plain_text import summaries_text


@command(
    example="spacy-uq cascade model hf:dslim/bert-base-NER news.txt -o chain --agreement 0.97",
    note="For entities, STRONG reads one sentence at a time, and agreement is the F1 between the "
    "cascade's entities and STRONG's.",
    show=lambda summary, _: summaries_text({"uq_cascade": summary}),
    uses_groups=True,
)
def cascade(
    fast: Annotated[ModelLike, flags.model_argument("FAST", "The model that reads every text.")],
    strong: Annotated[
        ModelLike, flags.model_argument("STRONG", "The model to ask when FAST is unsure.")
    ],
    data: flags.Texts,
    output: flags.Folder,
    *,
    agreement: Annotated[
        float | None, Flag("Promise that this share of the answers match STRONG's. Default: 0.98.")
    ] = None,
    budget: Annotated[
        float | None,
        Flag("Send this share of the input to STRONG, in place of --agreement.", metavar="SHARE"),
    ] = None,
    risk: flags.Risk = 0.1,
    label_map: Annotated[
        Mapping[str, str] | None,
        flags.label_map_flag(
            "STRONG=FAST,...", "Rename STRONG's labels to FAST's, as in PERSON=PER,GPE=LOC."
        ),
    ] = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> RoutingSummary:
    """Run `spacy_uq.cascade` on a file of texts. Save it to `output`, with a report beside it."""
    request = RoutingRequest.of(agreement, budget, risk)
    target = ModelOutput(output, report=True, force=force, source=data, models=[fast, strong])
    rows = read_texts(data, reading)
    first, second = open_pipeline(fast, gpu, component), open_pipeline(strong, gpu, component)
    nlp = join(first, second, label_map or {}, component)
    fit_on_rows(nlp, rows, "Asking both models", request)
    save_with_report(nlp, summary := cascade_in(nlp).summary, target)
    return summary
