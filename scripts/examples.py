"""Run the manual's `sh` and `python` blocks. Each page runs in a new folder, so it stands alone."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from spacy_uq.integrations.workers import LOCAL_RAY

ROOT = Path(__file__).parent.parent
_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"# (\w+\.py)\n")
# These install, run the checks themselves, or need a corpus.
_NOT_RUN = re.compile(r"^(pip install|make ).*|.*\bDATA\b.*", re.MULTILINE)


def run_page(page: Path, folder: Path) -> int:
    """Run a page's examples in order, beside the files of a clone that they may use."""
    for name in ("assets", "configs", "scripts"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "project.yml", folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"OMP_NUM_THREADS": "1"} | os.environ | LOCAL_RAY | {"PATH": path}
    count = 0
    for language, code in _BLOCK.findall(page.read_text("utf-8")):
        if file := _FILE_NAME.match(code):  # A later example runs this file.
            (folder / file[1]).write_text(code, "utf-8")
            continue
        command = [sys.executable, "-c"]
        if language == "sh":
            command = ["bash", "-e", "-o", "pipefail", "-c"]
            code = _NOT_RUN.sub("", code)
        if code.strip():
            print(f"\n=== {page.name}\n{code.strip()}\n---", flush=True)
            if subprocess.run([*command, code], cwd=folder, env=environment).returncode:
                sys.exit(f"An example of {page} failed.")
            count += 1
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="default: the README and all of docs/")
    pages = parser.parse_args().pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    with tempfile.TemporaryDirectory() as scratch:
        count = sum(run_page(page, Path(scratch, page.stem)) for page in pages)
    print(f"\n{count} examples ran.")


if __name__ == "__main__":
    main()
