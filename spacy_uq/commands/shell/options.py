"""Reads a command's options from its signature, and hands them to typer."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from ..failures import FailedCheck
from . import flags
from .declaration import REQUIRED, Argument, Command, Flag
from .terminal import as_a_command, print_result


@dataclass(frozen=True)
class Option:
    """One argument or flag of a command."""

    keyword: str
    python_type: Any
    declared: Argument | Flag
    default: Any  # It is `inspect.Parameter.empty` if the option is required.

    @classmethod
    def of(cls, keyword: str, annotation: Any, default: Any = None) -> "Option":
        if get_origin(annotation) is not Annotated:
            raise TypeError(f"Annotate the parameter {keyword} with an Argument or a Flag.")
        python_type, declared = get_args(annotation)
        if default is REQUIRED:
            default = inspect.Parameter.empty
        return cls(keyword, python_type, declared, default)

    @property
    def names(self) -> tuple[str, ...]:
        """A flag's spellings. A switch that is None unless given also has a --no- form."""
        if isinstance(self.declared, Argument):
            return ()
        if self.declared.names:
            return self.declared.names
        name = self.keyword.replace("_", "-")
        if self.shell_type is bool and self.default is None:
            return (f"--{name}/--no-{name}",)
        return (f"--{name}",)

    @property
    def shell_type(self) -> Any:
        """The type that typer reads. Paths and models are text, and a sequence is repeated text."""
        if isinstance(self.declared, Flag) and self.declared.parse:
            return list[str]
        is_union = get_origin(self.python_type) in (Union, UnionType)
        members = get_args(self.python_type) if is_union else (self.python_type,)
        for member in members:
            if get_origin(member) in (list, Sequence):
                return list[str]
            if get_origin(member) is Literal or member in (bool, int, float):
                return member
        return str

    def for_typer(self) -> inspect.Parameter:
        declared = self.declared
        if isinstance(declared, Argument):
            info = typer.Argument(metavar=declared.metavar, help=declared.help)
        else:
            lowest, highest = declared.limits or (None, None)
            info = typer.Option(
                *self.names,
                help=declared.help,
                metavar=declared.metavar,
                min=lowest,
                max=highest,
                rich_help_panel=declared.panel,
            )
        return inspect.Parameter(
            self.keyword,
            inspect.Parameter.KEYWORD_ONLY,
            default=self.default,
            annotation=Annotated[self.shell_type, info],
        )

    def value(self, given: Any) -> Any:
        """Turn what typer read into the value of the function's keyword."""
        if isinstance(self.declared, Argument) or self.declared.parse is None:
            return given
        try:
            return self.declared.parse(given) if given else self.default
        except typer.BadParameter as error:
            raise typer.BadParameter(error.message, param_hint=self.names[0]) from None


def options_of(command: Command) -> list[Option]:
    """List every argument and flag of a command, in the order of its signature."""
    options = []
    for keyword, parameter in inspect.signature(command.function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            options += [
                Option.of(key, annotation)
                for key, annotation in flags.READING.items()
                if key != "group_column" or command.uses_groups
            ]
        elif keyword not in command.fixed:
            options.append(Option.of(keyword, parameter.annotation, parameter.default))
    if any(isinstance(each.declared, Argument) and each.declared.is_model for each in options):
        options.append(Option.of("code", flags.Code))
    return options


def typer_function(command: Command) -> Callable[..., None]:
    """Make the function that typer calls: it runs the command, and prints the result."""
    options = options_of(command)
    outputs = [x.keyword for x in options if isinstance(x.declared, Flag) and x.declared.is_output]

    def run(**given: Any) -> None:
        with as_a_command():
            keywords = {option.keyword: option.value(given[option.keyword]) for option in options}
            keywords.pop("code", None)  # Parsing this flag has already run the files.
            stdout_is_free = Path("-") not in [Path(keywords[x]) for x in outputs if keywords[x]]
            try:
                result = command.function(**keywords, **command.fixed)
            except FailedCheck as failure:
                if (show := command.show_failed or command.show) and stdout_is_free:
                    print_result(show(failure.figures, keywords))
                raise
            if command.show and stdout_is_free:
                print_result(command.show(result, keywords))

    parameters = [option.for_typer() for option in options]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
