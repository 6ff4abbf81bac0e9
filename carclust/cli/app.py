"""The application with every command registered."""

from carclust.cli.commands import evaluate, fit, predict, rollback, similar, update
from carclust.cli.commands.common import app

__all__ = ["app", "evaluate", "fit", "predict", "rollback", "similar", "update"]
