"""Refuse a request before its body is read whole: one from a stranger or another site, or one that is too large."""

import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, QueryParams
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 64 * 10**6
TOO_LARGE = f"A request may have up to {MOST_BYTES // 10**6} MB."


class Guard:
    """With a `token`, every request needs it, as a bearer header or in the query.

    Any site that a person has open can send to a server on their machine. With `hosts`, only its own page can.
    """

    def __init__(self, app: ASGIApp, hosts: frozenset[str] | None, token: str | None) -> None:
        self.app, self.hosts, self.token = app, hosts, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            """A body need not say how long it is."""
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MOST_BYTES:
                raise HTTPException(413, TOO_LARGE)
            return message

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, counted, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, query = Headers(scope=scope), QueryParams(scope["query_string"])
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        given = bearer.strip() if scheme.lower() == "bearer" else query.get("token", "")
        if self.token and not secrets.compare_digest(given.encode(), self.token.encode()):
            detail = "Open the link that `ladle serve` printed, or send its token as 'Authorization: Bearer TOKEN'."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        scope["query_string"] = str(QueryParams([one for one in query.multi_items() if one[0] != "token"])).encode()
        host = headers.get("host", "")
        is_own_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
        if self.hosts is not None and not (_name_in(host) in self.hosts and is_own_origin):
            return JSONResponse({"detail": "This server answers only its own page, on this machine."}, 403)
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return JSONResponse({"detail": TOO_LARGE}, 413)
        return None


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
