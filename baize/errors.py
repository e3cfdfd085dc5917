"""Refusals that a person can act on. Each door turns them into its own kind of answer."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class Refusal(Exception):
    """The message says what was wrong, where, and what to do next. It never holds a secret."""

    status = 400
    code = "invalid_request"

    def __init__(self, message: str, code: str | None = None, *, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.field = field


class Invalid(Refusal):
    @classmethod
    def of(cls, error: "ValidationError", where: str = "") -> "Invalid":
        """Names the fields but not their values, which may be secrets."""
        problems = [
            (".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, "))
            for problem in error.errors()[:5]
        ]
        message = "; ".join(f"{field}: {text}" if field else text for field, text in problems)
        return cls(f"{where}: {message}" if where else message, field=problems[0][0] or None)


class Unauthorized(Refusal):
    status = 401
    code = "unauthorized"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404

    def __init__(self, kind: str, name: str) -> None:
        super().__init__(f"There is no {kind} {name!r}.", f"{kind}_not_found")


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "payload_too_large"


class RateLimited(Refusal):
    status = 429
    code = "rate_limited"

    def __init__(self, message: str, retry_after_s: int) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Unavailable(Refusal):
    status = 503
    code = "unavailable"
