"""Failures that a caller can act on. The message is a sentence for that caller, and the class gives the status."""

from typing import NamedTuple


class Problem(NamedTuple):
    """What is wrong with one field of the input."""

    path: str
    message: str


class SkerryError(Exception):
    status = 500
    code = "internal_error"

    def __init__(
        self, message: str, *, code: str | None = None, details: list[Problem] | None = None, in_doubt: bool = False
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.details = details or []
        self.in_doubt = in_doubt or self.code == "outcome_unknown"
        """What failed may have taken effect, wholly or in part."""


class Invalid(SkerryError):
    status, code = 400, "invalid_request"

    @classmethod
    def field(cls, path: str, message: str) -> "Invalid":
        return cls(f"{path}: {message}", details=[Problem(path, message)])


class Unauthorized(SkerryError):
    status, code = 401, "unauthorized"


class Forbidden(SkerryError):
    status, code = 403, "forbidden"


class NotFound(SkerryError):
    status, code = 404, "not_found"


class Conflict(SkerryError):
    status, code = 409, "conflict"


class Stale(SkerryError):
    status, code = 412, "precondition_failed"


class TooLarge(SkerryError):
    status, code = 413, "too_large"


class Unsupported(SkerryError):
    status, code = 415, "unsupported_media_type"


class Unprocessable(SkerryError):
    status, code = 422, "invalid_input"


class RateLimited(SkerryError):
    status, code = 429, "rate_limited"

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NotByThisRoute(SkerryError):
    status, code = 501, "not_implemented"


class Unavailable(SkerryError):
    status, code = 503, "unavailable"


class StorageUnavailable(Unavailable):
    """The table, the blobs or the queue failed. A write may or may not have happened."""

    code = "storage_unavailable"
