"""The session cookie, and the proof that a change was asked for by one of our own pages."""

import hmac
from typing import Any

from flask import Response, request

from baize import jsontext
from baize.access.roles import User
from baize.access.users import SESSION_LIFE_S
from baize.errors import Forbidden
from baize.web.parts import Parts


class Sessions:
    def __init__(self, parts: Parts) -> None:
        self._users = parts.users
        # Cookies ignore ports, so two installations on one host need two names.
        self._cookie = f"baize_{jsontext.digest(parts.public_url)[:8]}"
        self._https = parts.public_url.startswith("https:")

    def user(self) -> User | None:
        return self._users.by_session(self._token) if self._token else None

    def begin(self, token: str, response: Response) -> None:
        session = self._users.sign_in(token)
        self._users.sign_out(self._token)
        response.set_cookie(self._cookie, session, max_age=SESSION_LIFE_S, **self._flags)

    def end(self, response: Response) -> None:
        self._users.sign_out(self._token)
        response.delete_cookie(self._cookie, **self._flags)

    def csrf(self) -> str:
        return hmac.digest(self._token.encode(), b"csrf", "sha256").hex()

    def require_csrf(self) -> None:
        proof = request.headers.get("X-CSRF-Token") or request.form.get("csrf", "")
        if not hmac.compare_digest(proof.encode(), self.csrf().encode()):
            raise Forbidden("This page is from an earlier sign-in. Reload it and try again.", "csrf")

    @property
    def _token(self) -> str:
        return request.cookies.get(self._cookie, "")

    @property
    def _flags(self) -> dict[str, Any]:
        secure = self._https or request.is_secure
        return {"path": f"{request.script_root}/ui", "httponly": True, "samesite": "Lax", "secure": secure}


def require_same_origin() -> None:
    """Also covers signing in, which has no session to prove."""
    if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        raise Forbidden("Another site sent this form. Open the console and do it there.", "csrf")
