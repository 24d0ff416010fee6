"""Progress on the terminal or in a notebook, and as plain lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(total: int, shown: bool = True) -> Iterator[Callable[[str, float], None]]:
    """Gives a function that takes what is going on, and how much of the total is done."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, quiet=not shown)
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    moves = shown and (console.is_interactive or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=not moves) as bar:
        task = bar.add_task("", total=total)

        def show(text: str, done: float) -> None:
            if not moves and text != bar.tasks[0].description:
                console.print(text, soft_wrap=True)
            bar.update(task, description=text, completed=done)

        yield show
