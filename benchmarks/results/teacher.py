"""A Hugging Face model whose answers are kept on disk, so that each text is run through once."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.util import minibatch

from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.models.pretrained.classifier import CheckpointClassifier, WindowOutput
from spacy_uq.models.pretrained.windows import Window
from spacy_uq.pipeline.storage.loading import open_pipeline

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_WINDOWS_A_FILE = 512


class KeptClassifier(CheckpointClassifier):
    """Runs the model only on windows that it has not met. Never time this."""

    def __init__(self, checkpoint: Checkpoint, models: Path) -> None:
        super().__init__(checkpoint)
        self.folder = models / "outputs" / checkpoint.fingerprint()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.known: dict[bytes, WindowOutput] = {
            ids: WindowOutput(*output)
            for path in self.folder.glob("*.msgpack")
            for ids, output in srsly.read_msgpack(path)
        }

    def run(self, windows: Sequence[Window]) -> list[WindowOutput]:
        new = {key: w for w in windows if (key := w.ids.tobytes()) not in self.known}
        for keys in minibatch(sorted(new, key=len), _WINDOWS_A_FILE):
            found = list(zip(keys, super().run([new[key] for key in keys]), strict=True))
            self.known.update(found)
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as partial:
                partial.write(srsly.msgpack_dumps([(key, list(output)) for key, output in found]))
            Path(partial.name).rename(f"{partial.name}.msgpack")
        return [self.known[window.ids.tobytes()] for window in windows]


def kept_pipeline(name: str, models: Path) -> Language:
    """What `hf:NAME` opens, with its answers kept under `models`."""
    nlp = open_pipeline(f"hf:{name}")
    pipe: Any = nlp.get_pipe("uq_huggingface")
    pipe.use(KeptClassifier(pipe.load().classifier.checkpoint, models))
    return nlp
