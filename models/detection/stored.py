"""The names under which records and their fields stand in a model file.

They are part of the file format. A class or field may be renamed freely, as long as its name here
stays. This module imports no numerical library.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar

_Record = TypeVar("_Record", bound=type)


@dataclass(frozen=True)
class StoredForm:
    name: str
    record: type
    fields: dict[str, str]
    """The field that each stored key fills."""


FORMS: dict[str | type, StoredForm] = {}
"""By stored name, and by class. Loading a file builds nothing else."""


def stored(name: str, keys: str = "", /, **renamed: str) -> Callable[[_Record], _Record]:
    """Let a dataclass be saved as `name`.

    Args:
        keys: separated by spaces, each stored from the field of the same name.
        renamed: `key="field"`, for the others.
    """

    def register(record: Any) -> Any:
        form = StoredForm(name, record, {key: key for key in keys.split()} | renamed)
        if odd := set(form.fields.values()) ^ {field.name for field in fields(record)}:
            raise TypeError(f"{name} must have one stored key for each field: {sorted(odd)}")
        FORMS[name] = FORMS[record] = form
        return record

    return register
