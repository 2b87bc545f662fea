"""The socket, the links to it, and serving on it."""

import socket
from ipaddress import ip_address

import uvicorn
from fastapi import FastAPI

from earmark.errors import InputError
from earmark.review.guards import HOMES, Guard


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


def links(address: str, port: int, guard: Guard) -> dict[str, str]:
    """Each role's way in. On loopback there is one, with no token."""
    host = socket.gethostname() if ip_address(address).is_unspecified else address
    site = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    if not guard.needs_token:
        return {"owner": f"{site}/"}
    return {role: f"{site}{home}?token={guard.token(role)}" for role, home in HOMES.items()}


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Until Ctrl-C. There is no access log, as it would hold the tokens."""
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
