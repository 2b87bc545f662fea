"""The annotation UI's web server: access control, the FastAPI app and its socket."""

import hmac
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint

from earmark.errors import InputError
from earmark.review.pages import error_response
from earmark.review.questions import SigningKey
from earmark.sources.urls import is_loopback

OWNER_ONLY = {"owner": "/"}  # As `AccessGuard.homes`, for a site that has no annotators.
_MAX_POST_BYTES = 2048
_COOKIE_MAX_AGE_S = 30 * 24 * 3600
_SECURITY_HEADERS = {
    # matplotlib's SVG and the report's bars are styled inline.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        "connect-src 'self'; media-src 'self' blob:; img-src 'self' data:; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class AccessGuard:
    """Middleware that authenticates each request and adds the security headers."""

    secret: SigningKey
    needs_token: bool
    homes: Mapping[str, str] = field(default_factory=lambda: {"owner": "/results", "rater": "/"})
    """The roles that may enter, the more privileged first, and the first page of each."""

    def token(self, role: str) -> str:
        return self.secret.sign("token", role)

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = (
            self._authenticate(request) or _validate_post(request) or await call_next(request)
        )
        response.headers.update(_SECURITY_HEADERS)
        return response

    def _authenticate(self, request: Request) -> Response | None:
        """Set `request.state.is_owner` and return None, or return an error or a redirect."""
        if not self.needs_token:
            request.state.is_owner = True
            # Checking the Host header prevents DNS rebinding.
            is_local = _is_loopback_host(request.headers.get("host", ""))
            return (
                None if is_local else error_response(request, 403, "Open this site as localhost.")
            )
        for role, home in self.homes.items():
            if self._is_token(role, request.query_params.get("token", "")):
                # Redirect, to take the token out of the address bar. The cookie is lax, because
                # a strict one would not be sent after following a link in an email.
                redirect = RedirectResponse(home, 303)
                redirect.set_cookie(
                    *(self._cookie_name(role), self.token(role), _COOKIE_MAX_AGE_S),
                    httponly=True,
                    samesite="lax",
                )
                return redirect
        for role in self.homes:
            if self._is_token(role, request.cookies.get(self._cookie_name(role), "")):
                request.state.is_owner = role == "owner"
                return None
        return error_response(request, 403, "Open the whole link that `earmark review` printed.")

    def _is_token(self, role: str, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self.token(role).encode())

    def _cookie_name(self, role: str) -> str:
        """Unique to the workspace, because a host's cookies are shared by all its ports."""
        return f"earmark-{role}-{self.secret.sign('cookie')[:8]}"


def _is_loopback_host(host: str) -> bool:
    try:
        return is_loopback(f"//{host}")
    except ValueError:
        return False


def _validate_post(request: Request) -> Response | None:
    """An error for a cross-site (CSRF) or oversized post, and otherwise None."""
    if request.method in ("GET", "HEAD"):
        return None
    headers, host = request.headers, request.headers.get("host")
    if (
        headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        or headers.get("sec-fetch-site") not in (None, "same-origin")
        # Cross-site JSON needs a CORS preflight, which this server never grants.
        or headers.get("content-type", "").partition(";")[0] != "application/json"
    ):
        return error_response(request, 403, "Only this site's own pages may post to it.")
    length = headers.get("content-length", "")
    if "transfer-encoding" in headers or not length.isdecimal() or int(length) > _MAX_POST_BYTES:
        return error_response(
            request, 413, f"A post states its length, of {_MAX_POST_BYTES} bytes at most."
        )
    return None


def create_app(routes: APIRouter, guard: AccessGuard) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.middleware("http")(guard)
    app.include_router(routes)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    @app.exception_handler(HTTPException)
    def on_http_error(request: Request, error: HTTPException) -> Response:
        return error_response(request, error.status_code, error.detail)

    @app.exception_handler(InputError)
    def on_input_error(request: Request, error: InputError) -> Response:
        return error_response(request, 400, str(error))

    @app.exception_handler(RequestValidationError)
    def on_malformed_request(request: Request, _: RequestValidationError) -> Response:
        return error_response(request, 400, "The site does not understand this request.")

    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(
            f"Cannot serve on {host}, port {port}: {reason}. Choose another --host or --port."
        ) from error
    # asyncio sets this only on sockets that it made. Without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_private(address: str) -> bool:
    """Whether only this machine can reach a socket that is bound to the address."""
    return ip_address(address).is_loopback


def links(address: str, port: int, guard: AccessGuard) -> dict[str, str]:
    """The URL for each role. On loopback there is only the owner's, with no token."""
    host = socket.gethostname() if ip_address(address).is_unspecified else address
    site = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    if not guard.needs_token:
        return {"owner": f"{site}/"}
    return {role: f"{site}{home}?token={guard.token(role)}" for role, home in guard.homes.items()}


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Serve until Ctrl-C. There is no access log, because it would hold the tokens."""
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level="error",
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(config).run([listener])
