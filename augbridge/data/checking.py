"""Reading many files up front, to find the damaged ones."""

from collections.abc import Iterator

from augbridge.core.errors import DataError
from augbridge.data.decoding import UnreadableImageError, read_image, read_mask
from augbridge.data.prefetch import map_ahead

_FILES_A_TASK = 16


def read_errors(
    paths: list[str], threads: int, masks: list[str] | None = None
) -> Iterator[UnreadableImageError | None]:
    """For each file in turn, why it or its mask cannot be read, or None."""

    def check(start: int) -> list[UnreadableImageError | None]:
        rows = range(start, min(start + _FILES_A_TASK, len(paths)))
        return [_read_error(paths[row], masks[row] if masks else None) for row in rows]

    for errors in map_ahead(check, range(0, len(paths), _FILES_A_TASK), threads):
        yield from errors


def _read_error(path: str, mask: str | None) -> UnreadableImageError | None:
    try:
        _, size = read_image(path)
        if mask:
            read_mask(mask, size)
    except UnreadableImageError as error:
        return UnreadableImageError(error.path, error.reason)  # The traceback would hold the file's bytes.
    return None


def leave_out_unreadable(
    paths: list[str], threads: int, masks: list[str] | None
) -> tuple[list[bool], dict[str, str]]:
    """Whether each file can be read, and the reason for each that cannot."""
    errors = list(read_errors(paths, threads, masks))
    if all(errors):
        raise DataError(f"None of the {len(paths)} files can be read. {errors[0]}")
    return [error is None for error in errors], {error.path: error.reason for error in errors if error}
