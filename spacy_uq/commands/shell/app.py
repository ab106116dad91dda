"""The `spacy-uq` program. It imports only the command that it is asked to run."""

import sys
from collections.abc import Collection
from importlib import import_module
from typing import Annotated

import typer

from ... import __version__, commands
from .declaration import DECLARED, Command
from .terminal import clean_up_when_terminated


def _print_version(asked: bool) -> None:
    if asked:
        print(f"spacy-uq {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train text classifiers and entity recognisers that say how far to trust them.

    Example: spacy-uq train tickets.csv -o model
    """


def load_command(name: str) -> Command:
    """Import a command's module, which declares the command."""
    import_module(f"{commands.__name__}.{commands.COMMANDS[name].module}")
    return DECLARED[name]


def build_app(arguments: Collection[str]) -> typer.Typer:
    """Build the program for these arguments. A command that they do not name is only listed."""
    app = typer.Typer(
        name="spacy-uq",
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for name, listing in commands.COMMANDS.items():
        if name not in arguments:
            app.command(name, help=listing.summary)(lambda: None)
            continue
        from .options import typer_function  # This imports spaCy, which `spacy-uq --help` avoids.

        command = load_command(name)
        paragraphs = [listing.summary, command.note, f"Example: {command.example}"]
        app.command(name, help="\n\n".join(filter(None, paragraphs)))(typer_function(command))
    return app


def main() -> None:
    clean_up_when_terminated()
    build_app(sys.argv[1:])(prog_name="spacy-uq")
