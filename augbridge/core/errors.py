"""The errors that augbridge raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class AugbridgeError(Exception):
    """The base of every error that augbridge raises."""


class SpecError(AugbridgeError, ValueError):
    """An op, a spec or an option was written wrongly."""


class PlacedError(SpecError):
    """A mistake in a file, with its line where that is known."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class DataError(AugbridgeError, ValueError):
    """The images do not fit the spec, or cannot be read."""

    # Inside `dataset.map`, AutoGraph would else turn this into an error of its own type.
    ag_pass_through = True


class UnsupportedError(AugbridgeError):
    """The backend cannot do what the spec means."""


class MissingLibraryError(AugbridgeError, ImportError):
    """A library is not installed, or does not import."""


def suggest(word: object, valid: Iterable[str]) -> str:
    """The sentences that follow an unknown name: the nearest valid one, then all of them."""
    by_lower_case = {name.lower(): name for name in valid}
    nearest = get_close_matches(str(word).lower(), by_lower_case, n=1)
    guess = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Choose from: {', '.join(by_lower_case.values())}."
