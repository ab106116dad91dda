"""How a function declares itself as a command.

The function's signature is the only list of its options. Each parameter is annotated with an
`Argument` or a `Flag`, and the command line takes its name, type and default from the signature:

    @command(example="spacy-uq count inbox.csv --top 5", show=_show)
    def count(data: flags.Input, *, top: Annotated[int, Flag("How many to list.")] = 10): ...
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

# Turns a command's result, and the keywords that it was called with, into the text to print.
Show = Callable[[Any, Mapping[str, Any]], str]
Function = TypeVar("Function", bound=Callable[..., Any])
# The default of a parameter that must be given, where Python would not allow it to have none.
REQUIRED: Any = ...


@dataclass(frozen=True)
class Argument:
    """Marks a parameter that the command line takes by position."""

    metavar: str
    help: str
    is_model: bool = False  # A command that opens a model also gets the flag --code.


@dataclass(frozen=True)
class Flag:
    """Marks a parameter that the command line takes by name: `max_novelty` is --max-novelty."""

    help: str
    names: tuple[str, ...] = ()  # These replace the name that the parameter would give.
    metavar: str | None = None
    # With `parse`, the flag can be repeated, and `parse` turns its texts into the keyword's value.
    parse: Callable[[list[str]], Any] | None = None
    limits: tuple[int, int] | None = None  # The lowest and the highest value.
    is_output: bool = False  # If an output is "-", the command's own result is not printed.
    panel: str | None = None  # The heading that --help lists the flag under.


@dataclass(frozen=True)
class Command:
    """A command's function, and what the command line needs to know beside its signature."""

    function: Callable[..., Any]
    example: str  # --help shows the note and then the example, after the command's summary.
    note: str = ""
    show: Show | None = None  # Without it, the function's result is not printed.
    show_failed: Show | None = None  # For the figures of a `FailedCheck`. The default is `show`.
    uses_groups: bool = False  # Whether --group-column applies.
    # Keywords that have no flag, with the value that the command line always passes.
    fixed: Mapping[str, Any] = field(default_factory=dict)


DECLARED: dict[str, Command] = {}


def command(**settings: Any) -> Callable[[Function], Function]:
    """Declare a function as the command of the same name. The `settings` are `Command`'s fields."""

    def declare(function: Function) -> Function:
        DECLARED[function.__name__] = Command(function, **settings)
        return function

    return declare
