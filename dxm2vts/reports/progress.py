"""The progress bar of every command."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar on standard error, and yield the function that advances it."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


Advance = Callable[[float], None]  # told of work done
Progress = Callable[[int], AbstractContextManager[Advance]]  # given the total


def unshown(total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda amount: None)
