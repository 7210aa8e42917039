"""The one rule for names that users choose: recipes, lots, lines, parts and the like."""

import unicodedata

from ..errors import UsageError

MAX_NAME_LENGTH = 200


def canonical(name: str) -> str:
    """One spelling for text that looks the same: macOS and Linux compose accents differently."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """The spelling that a search compares: without padding, and in one letter case."""
    return canonical(name).strip().casefold()[:MAX_NAME_LENGTH]


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def checked_name(name: str, what: str) -> str:
    """Any printable text of a sensible length. Names never become paths."""
    if len(name) > MAX_NAME_LENGTH:
        raise UsageError(f"{what} has {len(name)} characters; the most is {MAX_NAME_LENGTH}")
    if not name.strip():
        raise UsageError(f"{what} is empty")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise UsageError(f"{what} {name!r} holds a control character or is not valid Unicode")
    return canonical(name)
