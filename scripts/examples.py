"""Run the manual's examples: the README's first, then each page's in a copy of what that left."""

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
# These install, run the checks themselves, or need a corpus, a GPU or a cluster.
_NOT_RUN = re.compile(r"^(pip install|make (?!demo)).*|.*\b(DATA|ADDRESS|--gpu)\b.*", re.MULTILINE)


def run_page(page: Path, folder: Path) -> int:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"OMP_NUM_THREADS": "1"} | os.environ | LOCAL_RAY | {"PATH": path}
    count = 0
    for language, code in _BLOCK.findall(page.read_text("utf-8")):
        if name := _FILE_NAME.match(code):  # a later example runs it
            (folder / name[1]).write_text(code, "utf-8")
            continue
        command = [sys.executable, "-c"]
        if language == "sh":
            command = ["bash", "-e", "-o", "pipefail", "-c"]
            # The copy has no .venv for make to use.
            code = _NOT_RUN.sub("", code).replace("make demo", "python -m spacy project run all")
        if code.strip():
            print(f"\n=== {page.name}\n{code.strip()}\n---", flush=True)
            if subprocess.run([*command, code], cwd=folder, env=environment).returncode:
                sys.exit(f"An example of {page} failed.")
            count += 1
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="default: all of docs/")
    pages = parser.parse_args().pages or sorted(ROOT.glob("docs/*.md"))
    with tempfile.TemporaryDirectory() as scratch:
        start = Path(scratch, "start")
        for name in ("assets", "configs", "scripts"):
            shutil.copytree(ROOT / name, start / name)
        shutil.copy(ROOT / "project.yml", start)
        count = run_page(ROOT / "README.md", start)
        for page in pages:
            count += run_page(page, shutil.copytree(start, Path(scratch, page.stem)))
    print(f"\n{count} examples ran.")


if __name__ == "__main__":
    main()
