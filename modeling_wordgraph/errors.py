"""The one exception that is the user's to fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, option or request cannot be used. The message says where and why."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts `place`, if there is one, in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        if place is None:
            raise
        raise type(error)(f"{place}: {error}") from None
