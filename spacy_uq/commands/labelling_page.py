"""`spacy-uq label`."""

from pathlib import Path
from typing import Annotated

from typing_extensions import Unpack

from ..core.calibration.request import check_share
from ..files.reader import Reading, listed
from ..files.rows import counted, log
from ..files.write.model_output import ModelOutput
from ..labelling.page.background import Background
from ..labelling.page.entries import SKIP, PageTask
from ..labelling.page.finishing import answers_path
from ..labelling.page.folder import WorkFolder
from ..labelling.page.server import listening, serve
from ..labelling.page.starting import Start, open_desk
from ..training.run import TrainingResult
from .shell import flags
from .shell.declaration import Argument, Flag, command
from .training import Files, write_trained


@command(
    example="spacy-uq label inbox.csv -o work --labels labels.txt --precision 0.9",
    note="Each label is saved at once. Run the same command again to carry on.",
    uses_groups=True,
)
def label(
    data: Annotated[
        str | Path,
        Argument(
            "INBOX", "The texts to label. They should be like those that the model will see in use."
        ),
    ],
    output: Annotated[str | Path, flags.output_flag("The folder for the labels and the model.")],
    *,
    labels: flags.LabelList = None,
    earlier: Annotated[
        Files | None,
        Flag("Rows that you have already labelled, to start the model from.", metavar="FILE"),
    ] = None,
    unlabelled: Annotated[bool, Flag("Ignore any labels that the inbox has.")] = False,
    task: Annotated[
        PageTask | None,
        Flag("The kind of labels to give. Default: that of any earlier labels, or else textcat."),
    ] = None,
    precision: Annotated[
        float | None,
        Flag("Promise that this share of the model's answers are right. Default: 0.95."),
    ] = None,
    risk: flags.Risk = 0.1,
    lang: flags.Lang = None,
    encoder: Annotated[
        str | None,
        Flag(
            "The Hugging Face model to build on. A classifier also accepts `none`. Default: a "
            "small model."
        ),
    ] = None,
    port: Annotated[
        int, Flag("The port to serve the page on, or 0 for any free port.", limits=(0, 65535))
    ] = 0,
    no_browser: Annotated[
        bool, Flag("Print the page's address, and do not open a browser.")
    ] = False,
    **reading: Unpack[Reading],
) -> int:
    """Serve a page for labelling the inbox, until it is closed. Returns how many texts have labels.

    It prints the page's URL. Each label goes into OUTPUT/labels.jsonl, and finishing writes
    OUTPUT/model, its report, and the inbox with its answers. `task` and `precision` are kept in the
    folder, for the next time.
    """
    check_share("risk", risk)
    if str(output) == "-":
        raise ValueError("The labels and the model go into a folder. Name one with --output.")
    start = Start(data, labels, listed(earlier), unlabelled, task, precision, lang)
    folder = WorkFolder(output)

    def save_model(result: TrainingResult) -> None:
        target = ModelOutput(folder.model, report=True, force=True, source=(), models=[encoder])
        write_trained(result, target, folder.model, folder.labels.name)

    with listening(port) as listener, folder.held():
        desk = open_desk(folder, start, reading)
        answers = answers_path(folder, data)
        background = Background(desk, answers, save_model, encoder=encoder, risk=risk)
        log.info(
            "Open the address below. Do not share it, since it gives access to your texts. Press "
            "Ctrl+C to stop: every label is already saved."
        )
        serve(desk, background, listener, Path(data).name, browser=not no_browser)
    count = sum(entry.answer != SKIP for entry in desk.now.entries.values())
    log.info(f"{folder.labels} has {counted(count, 'labelled text')}.")
    return count
