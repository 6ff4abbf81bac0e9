"""A command's two streams: data on stdout; progress, notes and warnings on stderr."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from carclust.observer import Observer
from carclust.streams import require_standard_output

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, TaskID

Result = TypeVar("Result")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text with nothing in it that a terminal would obey."""
    return _CONTROLS.sub("\ufffd", text)


class Terminal(Observer):
    """Shows a command's progress and its result."""

    def __init__(self, quiet: bool, as_json: bool) -> None:
        self.quiet, self.as_json = quiet, as_json
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}
        self._animated = not quiet and sys.stderr.isatty()

    def progress(self, task: str, done: int, total: int | None) -> None:
        if not self._animated:
            return
        bars = self._bars or self._start_bars()
        if task not in self._tasks:
            self._tasks[task] = bars.add_task(task.capitalize(), total=total)
        bars.update(self._tasks[task], completed=done, total=total)
        if done == total:
            bars.remove_task(self._tasks.pop(task))

    def note(self, message: str) -> None:
        if not self.quiet:
            print(printable(message), file=sys.stderr)

    def warn(self, message: str) -> None:
        print(printable(f"warning: {message}"), file=sys.stderr)

    def show(
        self,
        result: Result,
        render: "Callable[[Console, Result], None]",
        stdout_taken: bool = False,
        as_data: Callable[[Result], Any] = msgspec.to_builtins,
    ) -> None:
        """Print a result as JSON, as tables, or not at all."""
        from carclust.files import writing

        self.stop()
        stream = sys.stderr if stdout_taken else sys.stdout
        if stream is None:
            return
        with writing(Path("standard output")):
            if self.as_json:
                stream.flush()
                stream.buffer.write(
                    msgspec.json.format(msgspec.json.encode(as_data(result))) + b"\n"
                )
            elif not self.quiet:
                from rich.console import Console

                width = None if stream.isatty() else 120
                console = Console(
                    file=stream, markup=False, emoji=False, highlight=False, width=width
                )
                with console.capture() as tables:
                    render(console, result)
                stream.write(tables.get())
            stream.flush()

    def stop(self) -> None:
        """Take the progress bars away."""
        if self._bars:
            self._bars.stop()
        self._bars, self._animated = None, False

    def _start_bars(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        self._bars = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._bars.start()
        return self._bars


@contextmanager
def terminal(quiet: bool, as_json: bool) -> Iterator[Terminal]:
    """The terminal for one command. A reader that leaves early, such as `head`, is no error."""
    with suppress(AttributeError):
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    if as_json:
        require_standard_output()
    screen = Terminal(quiet, as_json)
    try:
        with suppress(BrokenPipeError):
            yield screen
    finally:
        screen.stop()
