"""Write the options in docs/commands.md, from the flags that the commands declare."""

import re
import textwrap
from collections import Counter
from pathlib import Path
from typing import Literal, get_args, get_origin

from spacy_uq.commands import COMMANDS
from spacy_uq.commands.shell.app import load_command
from spacy_uq.commands.shell.declaration import Argument, Flag
from spacy_uq.commands.shell.options import Option, options_of

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
_GENERATED = re.compile(r"(<!-- Generated .*?-->\n).*?(<!-- End )", re.DOTALL)
_WIDTH = 100
_MOST_CHOICES = 5  # The names of the file formats are more, and have a page of their own.


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def _bullet(option: Option) -> str:
    """Describe an option: its spellings, its help, its choices and its default."""
    spellings = " ".join(filter(None, [", ".join(option.names), option.declared.metavar]))
    parts = [f"- `{spellings}`:", option.declared.help]
    choices = get_args(option.shell_type) if get_origin(option.shell_type) is Literal else ()
    if 0 < len(choices) <= _MOST_CHOICES:
        parts.append(f"Choices: {', '.join(f'`{choice}`' for choice in choices)}.")
    if type(option.default) in (str, int, float):
        parts.append(f"Default: {option.default}.")
    return _paragraph(" ".join(parts), indent="  ")


def _is_for_reading(option: Option) -> bool:
    return isinstance(option.declared, Flag) and option.declared.panel is not None


def _section(name: str, options: list[Option], shared: dict[str, Option]) -> list[str]:
    arguments = [each.declared.metavar for each in options if isinstance(each.declared, Argument)]
    flags = [each for each in options if each.names and not _is_for_reading(each)]
    own = [_bullet(each) for each in flags if _bullet(each) not in shared]
    others = [f"`{each.names[0]}`" for each in flags if _bullet(each) in shared]
    return [
        f"## {name}",
        f"`{' '.join(['spacy-uq', name, *arguments])}`",
        _paragraph(f"{COMMANDS[name].summary} {load_command(name).note}"),
        "\n".join(own),
        _paragraph(f"[Shared options](#shared-options): {', '.join(others)}.") if others else "",
    ]


def generated() -> str:
    """Describe each command. A flag that several commands share is described once, at the end."""
    options = {name: options_of(load_command(name)) for name in COMMANDS}
    flags = [each for some in options.values() for each in some if each.names]
    counts = Counter(map(_bullet, flags))
    shared = {
        _bullet(each): each
        for each in flags
        if counts[_bullet(each)] > 1 and each.keyword != "output"  # Outputs differ in kind.
    }
    blocks = [block for name in options for block in _section(name, options[name], shared)]
    blocks += [
        "## Shared options",
        "\n".join(text for text, option in shared.items() if not _is_for_reading(option)),
        "## Reading a file",
        "These override what a command [infers from its input](formats.md).",
        "\n".join(text for text, option in shared.items() if _is_for_reading(option)),
    ]
    return "\n\n".join(filter(None, blocks))


def current_page() -> str:
    """Return the page as it should be. The text outside the two comments is kept."""
    return _GENERATED.sub(
        lambda found: f"{found[1]}\n{generated()}\n\n{found[2]}", PAGE.read_text("utf-8")
    )


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
