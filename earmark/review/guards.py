"""Who may ask the site for what. Every request passes through here first."""

import hmac
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.middleware.base import RequestResponseEndpoint

from earmark.review.pages import refusal
from earmark.review.secret import Secret
from earmark.sources.addresses import is_loopback

HOMES = {"owner": "/results", "rater": "/"}  # By role, the mightier first.
_LARGEST_POST = 2048
_COOKIE_S = 30 * 24 * 3600
_HEADERS = {
    # matplotlib's SVG and the report's bars are styled inline.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        "connect-src 'self'; media-src 'self' blob:; img-src data:; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    secret: Secret
    needs_token: bool

    def token(self, role: str) -> str:
        return self.secret.sign("token", role)

    async def __call__(self, request: Request, serve: RequestResponseEndpoint) -> Response:
        response = self._admit(request) or _vet_post(request) or await serve(request)
        response.headers.update(_HEADERS)
        return response

    def _admit(self, request: Request) -> Response | None:
        if not self.needs_token:
            request.state.is_owner = True
            # Another site's name can be made to resolve to loopback.
            is_local = _names_loopback(request.headers.get("host", ""))
            return None if is_local else refusal(request, 403, "Open this site as localhost.")
        for role, home in HOMES.items():
            if self._is_token(role, request.query_params.get("token", "")):
                # Off the address bar at once. A strict cookie would not follow a link in a mail.
                moved = RedirectResponse(home, 303)
                moved.set_cookie(
                    *(self._cookie(role), self.token(role), _COOKIE_S),
                    httponly=True,
                    samesite="lax",
                )
                return moved
        for role in HOMES:
            if self._is_token(role, request.cookies.get(self._cookie(role), "")):
                request.state.is_owner = role == "owner"
                return None
        return refusal(request, 403, "Open the whole link that `earmark review` printed.")

    def _is_token(self, role: str, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self.token(role).encode())

    def _cookie(self, role: str) -> str:
        """A host's cookies are shared by all its ports, and so by other workspaces' sites."""
        return f"earmark-{role}-{self.secret.sign('cookie')[:8]}"


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(f"//{host}")
    except ValueError:
        return False


def _vet_post(request: Request) -> Response | None:
    if request.method in ("GET", "HEAD"):
        return None
    headers, host = request.headers, request.headers.get("host")
    if (
        headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        or headers.get("sec-fetch-site") not in (None, "same-origin")
        # Another site cannot send JSON without asking first, and it is never told yes.
        or headers.get("content-type", "").partition(";")[0] != "application/json"
    ):
        return refusal(request, 403, "Only this site's own pages may post to it.")
    length = headers.get("content-length", "")
    if "transfer-encoding" in headers or not length.isdecimal() or int(length) > _LARGEST_POST:
        return refusal(request, 413, f"A post states its length, of {_LARGEST_POST} bytes at most.")
    return None
