"""The libraries for cameras and PLCs are an optional part of the installation."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...models.errors import UsageError


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f'{error.name} is not installed: install Sparsight with its extra "cell"'
        ) from None
