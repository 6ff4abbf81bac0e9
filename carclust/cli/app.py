"""The application with every command registered."""

import copy

import typer

from carclust.cli.commands import ask, evaluate, fit, predict, rollback, similar, update
from carclust.cli.commands.common import PANELS, app

__all__ = ["app", "ask", "evaluate", "fit", "predict", "rollback", "similar", "update"]


def app_for(arguments: list[str]) -> typer.Typer:
    """The application with only the command that is named: Typer builds every option of all."""
    commands = {info.callback.__name__: info for info in app.registered_commands if info.callback}
    listed = [name for names in PANELS.values() for name in names]
    shown = [name for name in listed if [name] == arguments[:1]] or listed
    chosen = copy.copy(app)
    chosen.registered_commands = [commands[name] for name in shown]
    return chosen
