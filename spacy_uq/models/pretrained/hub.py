"""Where a Hugging Face model's files are: in a folder, or at a revision on the hub."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

# The revisions of the default encoders that the figures in the manual were measured with.
PINNED = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "distilbert/distilroberta-base": "fb53ab8802853c8e4fbdbcd0529f21fc6f459b2b",
    "distilbert/distilbert-base-multilingual-cased": "45c032ab32cc946ad88a166f7cb282f58c753c2e",
}
_TIMEOUT = 5  # seconds


class ModelFiles(NamedTuple):
    name: str  # A folder, or a name on the hub.
    revision: str | None = None
    is_offline: bool = False  # The hub does not answer, so only its cache can be read.

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_dir()

    @property
    def options(self) -> dict[str, Any]:
        """The keywords for `from_pretrained`. Code that comes with a model is never run."""
        local = self.is_folder or self.is_offline
        return {"trust_remote_code": False, "local_files_only": local, "revision": self.revision}

    def read_json(self, file: str) -> Any:
        """Return the content of one of the model's files, or None if it has no such file."""
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        with suppress(EntryNotFoundError, FileNotFoundError):
            path = Path(self.name, file)
            if not self.is_folder:
                options: Any = {"revision": self.revision, "local_files_only": self.is_offline}
                path = Path(hf_hub_download(self.name, file, **options))
            return json.loads(path.read_bytes())
        return None


def locate(given: str | Path) -> ModelFiles:
    """Find a model from its folder, `NAME` or `NAME@REVISION`.

    A default encoder is taken at its pinned revision, unless a mirror or the cache lacks that.
    """
    from huggingface_hub import try_to_load_from_cache

    if Path(folder := os.path.expanduser(given)).is_dir():
        return ModelFiles(folder)
    name, _, revision = folder.partition("@")
    pinned = None if revision else PINNED.get(name)
    status = _status(name, revision or pinned)
    is_offline = status is None or status >= 500  # Loading explains a wrong name or a gated model.
    if pinned and is_offline:
        is_cached = isinstance(try_to_load_from_cache(name, "config.json", revision=pinned), str)
        return ModelFiles(name, pinned if is_cached else None, is_offline)
    return ModelFiles(name, revision or (pinned if status == 200 else None), is_offline)


def _status(name: str, revision: str | None) -> int | None:
    """Check the hub with one short request, since its client retries for minutes when offline."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json", revision=revision), timeout=_TIMEOUT)
    except HFValidationError:
        raise ValueError(f"{name} is neither a folder nor a Hugging Face model's name.") from None
    except HfHubHTTPError as error:
        return error.response.status_code
    except Exception:  # The kinds depend on the client's HTTP library.
        return None
    return 200
