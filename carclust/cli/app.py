"""The application with every command registered."""

import copy

import typer

from carclust.cli.commands import ask, evaluate, fit, predict, rollback, similar, update
from carclust.cli.commands.common import app

__all__ = ["app", "ask", "evaluate", "fit", "predict", "rollback", "similar", "update"]


def app_for(arguments: list[str]) -> typer.Typer:
    """The application with only the command that is named: Typer builds every option of all."""
    named = [
        command
        for command in app.registered_commands
        if command.callback and [command.callback.__name__] == arguments[:1]
    ]
    chosen = copy.copy(app)
    chosen.registered_commands = named or app.registered_commands
    return chosen
