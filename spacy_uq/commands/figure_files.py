"""A command's figures as JSON, and its page."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..files.write.output import Output


def figure_files(
    json_path: str | Path | None,
    html_path: str | Path | None,
    force: bool,
    data: str | Path,
    models: Sequence[object],
) -> tuple[Output | None, Output | None]:
    json_file, html_file = (
        None if path is None else Output(path, force=force, source=data, models=models)
        for path in (json_path, html_path)
    )
    if json_file and html_file and json_file.path == html_file.path:
        raise ValueError(f"The JSON and the HTML cannot both be written to {json_path}.")
    return json_file, html_file


def write_both(
    json_file: Output | None,
    figures: Mapping[str, Any],
    html_file: Output | None = None,
    page: Callable[[], str] = str,
) -> None:
    """Both files, or neither."""
    with ExitStack() as outputs:
        if json_file:
            outputs.enter_context(json_file.file()).write(f"{json.dumps(figures, indent=2)}\n")
        if html_file:
            outputs.enter_context(html_file.file()).write(page())
