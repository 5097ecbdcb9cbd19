"""The routes."""

import asyncio
import json
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import jinja2
import numpy as np
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from ladle.data import Codec, Index
from ladle.data.codecs.rows import RowCodec
from ladle.data.codecs.table import TableCodec
from ladle.errors import LadleError
from ladle.files import Json
from ladle.inference import Model
from ladle.server.guard import Guard
from ladle.server.inputs import MOST_INPUTS, from_files, from_json
from ladle.server.limits import require_within
from ladle.server.verbs import VERBS, Verb, plain
from ladle.server.worker import Worker

PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; "
    "img-src data: blob:; media-src data: blob:; frame-ancestors 'none'"
)


def create_app(model: Model, name: str, hosts: frozenset[str] | None, token: str | None = None) -> FastAPI:
    """Build the app. `hosts` and `token` say whom it answers, as in `Guard`."""
    bearer = [Depends(HTTPBearer(auto_error=False))] if token else []  # Only so that /docs asks for it.
    app, worker = FastAPI(title=f"Ladle: {name}", docs_url=None, redoc_url=None, dependencies=bearer), Worker(model)
    app.add_middleware(Guard, hosts=hosts, token=token)
    app.add_exception_handler(LadleError, lambda _, error: _response({"detail": str(error)}, 400))
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))  # A cancelled upload.
    verbs = {verb: kind for verb, kind in VERBS.items() if verb in model.verbs}
    for verb, kind in verbs.items():
        body = {} if kind.takes == "nothing" else {"requestBody": _body_schema(kind, model.codec.source)}
        app.post(f"/{verb}", name=verb, description=kind.__doc__, openapi_extra=body)(_endpoint(kind, worker))

    templates = jinja2.Environment(loader=jinja2.PackageLoader("ladle.server", "."), autoescape=True)
    page = templates.get_template("page.html").render(name=name, model=_description(model, list(verbs)))
    app.get("/", include_in_schema=False)(lambda: HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY}))
    schema = "openapi.json" + (f"?{urlencode({'token': token})}" if token else "")
    app.get("/docs", include_in_schema=False)(lambda: get_swagger_ui_html(openapi_url=schema, title="Ladle"))
    app.get("/health", name="health")(lambda: {"status": "ok", "task": model.task, "verbs": list(verbs)})
    return app


def _endpoint(kind: type[Verb], worker: Worker) -> Callable[[Request, Verb], Awaitable[Response]]:
    async def endpoint(request: Request, verb: Verb) -> Response:
        with tempfile.TemporaryDirectory(prefix="ladle-") as folder:
            index = Index("the request")
            if kind.takes != "nothing":
                index = await _inputs(request, kind, worker.model.codec.source, Path(folder))
            await asyncio.to_thread(verb.check, worker.model, index)
            return _response(await asyncio.wrap_future(worker.submit(verb, index)))

    endpoint.__annotations__["verb"] = Annotated[kind, Query()]  # By this, FastAPI reads and documents the options.
    return endpoint


async def _inputs(request: Request, kind: type[Verb], codec: Codec, folder: Path) -> Index:
    if kind.takes == "items" and request.headers.get("content-type", "").startswith("multipart/"):
        async with request.form(max_files=MOST_INPUTS, max_fields=MOST_INPUTS) as form:
            files = [one for one in form.getlist("files") if isinstance(one, UploadFile)]
            index = from_files(files, codec, folder)
    else:
        require_within(len(await request.body()), "bytes of JSON")
        try:
            content = await request.json()
        except (ValueError, RecursionError) as error:
            raise LadleError('Send multipart `files`, or JSON such as {"inputs": [...]}.') from error
        index = from_json(content, codec, kind.takes == "codes", folder)
    if not index:
        raise LadleError("No inputs were given.")
    return index


def _response(content: object, status: int = 200) -> Response:
    # As ASCII, since a name or a text may hold half of a character, which UTF-8 cannot.
    return Response(json.dumps(plain(content)), status, media_type=JSONResponse.media_type)


def _body_schema(kind: type[Verb], codec: Codec) -> Json:
    def body(key: str, each: Json) -> Json:
        return {"schema": {"type": "object", "properties": {key: {"type": "array", "items": each}}, "required": [key]}}

    if kind.takes == "items" and codec.modality in ("image", "sound"):
        return {"content": {"multipart/form-data": body("files", {"type": "string", "format": "binary"})}}
    each: Json = {"type": "array", "items": {"type": "number"}}
    if kind.takes == "items" and codec.modality == "text":
        each = {"type": "string"}
    elif kind.takes == "items" and codec.columns:
        each = {"type": "object", "properties": {str(column.name): {} for column in codec.columns}}
    return {"content": {"application/json": body("inputs", each)}}


def _description(model: Model, verbs: list[str]) -> Json:
    """What the page needs to know."""
    source = model.codec.source
    columns: list[Json] = [{"name": str(column.name), "kind": column.kind, "choices": ()} for column in source.columns]
    if isinstance(values := source.values if isinstance(source, RowCodec) else source, TableCodec):
        for column, place in zip(columns[-len(values.columns) :], values.starts, strict=True):
            column["choices"] = values.categories[place]
    return {
        "task": model.task,
        "verbs": verbs,
        "modality": source.modality,
        "finds_faces": bool(source.place_length),
        "columns": columns,
        "length": source.shape[0],
        "classes": list(getattr(model.net, "conditions", model.classes)),
        "colours": getattr(model.spec.output, "shown", np.zeros(0))[: len(model.classes)].tolist(),
        "threshold": model.threshold,
        "unfamiliar": bool(model.card.arrays),
    }
