"""Reading many files up front, to find the damaged ones."""

from collections.abc import Iterator

from augbridge.adapters.decoding import UnreadableImageError, read_image
from augbridge.adapters.prefetch import map_ahead
from augbridge.core.errors import DataError

_FILES_A_TASK = 16


def read_errors(paths: list[str], threads: int) -> Iterator[UnreadableImageError | None]:
    """For each file in turn, why it cannot be read, or None."""
    tasks = (paths[start : start + _FILES_A_TASK] for start in range(0, len(paths), _FILES_A_TASK))
    for errors in map_ahead(lambda task: [_read_error(path) for path in task], tasks, threads):
        yield from errors


def _read_error(path: str) -> UnreadableImageError | None:
    try:
        read_image(path)
    except UnreadableImageError as error:
        return UnreadableImageError(error.path, error.reason)  # The traceback would hold the file's bytes.
    return None


def leave_out_unreadable(paths: list[str], threads: int) -> tuple[list[bool], dict[str, str]]:
    """Whether each file can be read, and the reason for each that cannot."""
    errors = list(read_errors(paths, threads))
    if all(errors):
        raise DataError(f"None of the {len(paths)} files can be read. {errors[0]}")
    return [error is None for error in errors], {error.path: error.reason for error in errors if error}
