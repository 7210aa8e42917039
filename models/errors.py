"""The one family of errors whose message is meant for the user."""


class SparsightError(Exception):
    """Something the user can put right; the message names the cause in one line.

    A program reads `code` and `data`, which is ready for JSON, and never the message.
    """

    code = "invalid"

    def __init__(self, message: object = "", /, **data: object) -> None:
        super().__init__(message)
        self.data = data


class UsageError(SparsightError):
    """A request that cannot be carried out as given: a bad option, name or folder."""


class ImageError(SparsightError):
    """An image that cannot be read, or that does not fit the recipe."""

    code = "bad_image"


class ArchiveError(SparsightError):
    """A stored model file that is damaged, of another kind or from a later release."""

    code = "bad_file"
