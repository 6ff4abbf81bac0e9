"""Turning the settings' declarations into Typer options, so that each is declared once."""

import inspect
from collections.abc import Callable, Collection, Iterator
from functools import cache, wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from carclust.cli.terminal import terminal
from carclust.errors import UsageError
from carclust.methods.registry import METHODS
from carclust.pipeline.options import ParsedOptions
from carclust.settings import Options, Training

Command = Callable[..., None]


def _option(kind: Any, *names: str, help: str, metavar: str | None = None, panel: str = "") -> Any:
    option = typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel or None)
    return Annotated[kind, option]


_FILE = Path | None
# The options that are not settings, as (annotation, default). A command lists those that it takes.
SHARED: dict[str, tuple[Any, Any]] = {
    "report": (_option(_FILE, help="Write a report: .html or .xlsx.", metavar="FILE"), None),
    "recipe": (_option(_FILE, help="A TOML recipe; flags win over it.", metavar="FILE"), None),
    "preset": (_option(str | None, help="A shipped recipe.", metavar="classic|paper"), None),
    "examples": (_option(_FILE, help="Rows with your own segments.", metavar="FILE"), None),
    "known": (
        _option(str | None, help="A column with some of your segments.", metavar="COL"),
        None,
    ),
    "cleaned": (_option(str | None, help="Write the parsed table.", metavar="FILE"), None),
    "force": (
        _option(bool, "--force", help="Replace a model that is protected."),
        False,
    ),
    "resume": (_option(bool, "--resume", help="Continue an interrupted fit."), False),
    "stability": (_option(bool, "--stability", help="Refit on resamples, and compare."), False),
    "summary": (
        _option(_FILE, help="Write counts, drift and timings.", metavar="FILE", panel="Checks"),
        None,
    ),
    "scheduler": (
        _option(str | None, help="A Dask scheduler.", metavar="ADDRESS", panel="Compute"),
        None,
    ),
    "json": (_option(bool, "--json", help="Print the result as JSON."), False),
    "model": (_option(Path, help="The model folder.", metavar="DIR"), Path("saves")),
    "quiet": (_option(bool, "--quiet", "-q", help="Print only warnings and errors."), False),
    "debug": (_option(bool, "--debug", help="Show the traceback of an error."), False),
}


def takes(
    shared: str, *groups: type[Options], training: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command the named shared options, those of `groups`, and these Training fields.

    The command receives a Terminal as `observer`, and the rest as keyword arguments of its stage.
    """

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        parameters = [p for p in own if p.name != "observer" and p.kind != p.VAR_KEYWORD]
        parameters += _settings(Training, [n for n in ("k", "method") if n in training])
        parameters += (_parameter(n, *SHARED[n]) for n in f"{shared} model quiet debug".split())
        for group in groups:
            parameters += _settings(group, group.__struct_fields__)
        rest = [n for n in Training.__struct_fields__ if n in training and n not in ("k", "method")]
        parameters += _settings(Training, rest, short="steps" not in training)

        declared = {*training, *(name for group in groups for name in group.__struct_fields__)}

        @wraps(command)
        def run(quiet: bool, debug: bool, json: bool = False, **options: Any) -> None:
            given = {n: _converted(n, v) for n, v in options.items() if v is not None and v != []}
            settings = {name: value for name, value in given.items() if name in declared}
            ParsedOptions(
                settings, *groups, training=training
            )  # wrong usage, before any slow import
            with terminal(quiet, json) as screen:
                command(observer=screen, **given)

        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def _settings(
    group: type[Options], names: Collection[str], short: bool = False
) -> Iterator[inspect.Parameter]:
    """Options that are None unless given, so that a recipe's value can stand."""
    return (_parameter(name, _annotation(group, name, short), None) for name in names)


@cache
def _annotation(group: type[Options], name: str, short: bool) -> Any:
    """`short` also lets --pretrain-steps be --steps, for the command that only pretrains."""
    hint, default = group.__annotations__[name], getattr(group(), name)
    about, kind = hint.__metadata__[-1], _command_line_type(hint, default)
    flag = "--" + name.replace("_", "-")
    flags = ["-k", "--k"] if name == "k" else [flag]
    if kind is bool and default is None:
        flags = [f"{flag}/--no-{flag[2:]}"]
    if short and name.startswith("pretrain_"):
        flags.append(flag.replace("pretrain-", ""))
    text = f"One of {', '.join(METHODS)}." if name == "method" else about.description
    option = typer.Option(
        *flags,
        help=f"{text} Default: {default}." if default and kind is not bool else text,
        metavar=about.extra["metavar"] or None,
        rich_help_panel=about.extra["panel"] or None,
        show_default=False,
        case_sensitive=False,
    )
    return Annotated[kind | None, option]


def _command_line_type(hint: Any, default: Any) -> Any:
    """What Typer should parse. Ranges are left to the settings' own validation."""
    if default in ((), {}):
        return list[str]
    if get_origin(hint) is Annotated:
        return _command_line_type(get_args(hint)[0], default)
    if get_origin(hint) in (Union, UnionType):
        kinds = [kind for kind in get_args(hint) if kind is not NoneType]
        return _command_line_type(kinds[0], default) if len(kinds) == 1 else str
    return hint if hint in (int, float, bool) or get_origin(hint) is Literal else str


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, annotation=annotation, default=default)


def _converted(name: str, value: Any) -> Any:
    """The few options whose text holds a list or a mapping."""
    if name == "layers":
        return [width for width in value.replace("-", ",").replace(" ", "").split(",") if width]
    if name == "method":
        return value.lower()
    if name not in ("weight", "missing"):
        return value
    if plain := [text for text in value if "=" not in text]:
        raise UsageError(f"--{name} takes a column, '=' and a value, not {plain[0]!r}.")
    if name == "weight":
        return dict(text.rsplit("=", 1) for text in value)
    markers: dict[str, list[str]] = {}
    for column, marker in (text.split("=", 1) for text in value):
        markers.setdefault(column, []).append(marker)
    return markers
