"""Stands in front of every route, so that other sites in the user's browser cannot reach them."""

from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_HEADERS = {
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class SameOrigin:
    """Refuses a request or a websocket that another site's page started."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self.app
        if scope["type"] != "lifespan" and _is_foreign(Headers(scope=scope)):
            refusal = PlainTextResponse("Requests from other sites are refused.", 403)
            app = refusal if scope["type"] == "http" else WebSocketClose(1008)
        await app(scope, receive, send_hardened)


def middleware(hosts: Iterable[str]) -> list[Middleware]:
    """Check `Host` against these names, which stops DNS rebinding, and `Origin` against `Host`."""
    return [
        Middleware(TrustedHostMiddleware, allowed_hosts=list(hosts), www_redirect=False),
        Middleware(SameOrigin),
    ]


def _is_foreign(headers: Headers) -> bool:
    own = f"http://{headers.get('host')}"
    return headers.get("origin", own) != own
