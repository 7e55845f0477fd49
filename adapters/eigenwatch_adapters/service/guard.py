"""Who may call, and with how much. Every request passes here first."""

import hmac
import time
from base64 import b64decode
from ipaddress import ip_address
from urllib.parse import urlsplit

from prometheus_client import Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PROBES = ("/health", "/ready")  # They hold no data, and an orchestrator has no token.
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, max_body_mb: int, timings: Histogram):
        self._app, self._token, self._timings = app, token, timings
        self._max_body_mb = max_body_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, received = time.perf_counter(), 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            self._check_size(received := received + len(message.get("body", b"")))
            return message

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                route = getattr(scope.get("route"), "path", "other")  # Paths are without number.
                timing = self._timings.labels(route, message["status"])
                timing.observe(time.perf_counter() - started)
            await send(message)

        try:
            self._admit(scope["method"], scope["path"], Headers(scope=scope))
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await answer(scope, receive, stamped)
        else:
            await self._app(scope, limited, stamped)

    def _admit(self, method: str, path: str, headers: Headers) -> None:
        # A page whose own name has been pointed at 127.0.0.1 is same-origin, but its Host tells.
        if not self._token and not is_loopback(_host_name(headers.get("host", "localhost"))):
            raise HTTPException(
                403, "Without a token, use localhost or 127.0.0.1 as the host's name."
            )
        if _is_foreign(method, headers):
            raise HTTPException(403, "A page from another site may not use this service.")
        if self._token and path not in _PROBES:
            given = _credential(headers.get("authorization", ""))
            if not hmac.compare_digest(given, self._token.encode()):
                raise HTTPException(
                    401,
                    "Send the token as `Authorization: Bearer TOKEN`, or as a browser's password.",
                    {"WWW-Authenticate": 'Basic realm="eigenwatch", charset="UTF-8"'},
                )
        self._check_size(int(headers.get("content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > self._max_body_mb << 20:
            raise HTTPException(
                413,
                f"The body is over the limit of {self._max_body_mb} MB. Send it in parts, or "
                "raise service.max_body_mb.",
            )


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_foreign(method: str, headers: Headers) -> bool:
    """Browsers say where a request comes from, and no page can alter that."""
    site = headers.get("sec-fetch-site")
    if site is None:  # not a browser, an old one, or plain HTTP beyond loopback
        origin = headers.get("origin")
        return origin is not None and origin.partition("://")[2] != headers.get("host")
    follows_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return site not in ("same-origin", "none") and not follows_link


def _credential(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    try:
        if scheme.lower() == "basic":
            return b64decode(value).partition(b":")[2]
    except ValueError:
        return b""
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
