"""The routes."""

import asyncio
import contextlib
import copy
import json
import os
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import jinja2
import numpy as np
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from ladle.data import Codec, Index
from ladle.errors import LadleError
from ladle.files import Json
from ladle.inference import Model
from ladle.server.description import description, score_lines
from ladle.server.guard import Guard
from ladle.server.inputs import MOST_INPUTS, from_files, from_json
from ladle.server.limits import require_within
from ladle.server.tables import Inputs, from_table, is_table
from ladle.server.verbs import VERBS, Verb, plain, search_in
from ladle.server.wording import told
from ladle.server.worker import Worker

PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; "
    "img-src data: blob:; media-src data: blob:; frame-ancestors 'none'"
)


LINES = "application/x-ndjson"
MOST_WITH_TABLE = 1000  # So many files may come with a table that names them.


def create_app(
    model: Model, title: str, hosts: frozenset[str] | None, token: str | None = None, gallery: str | None = None
) -> FastAPI:
    """Build the app. `hosts` and `token` say whom it answers, as in `Guard`. With a `gallery`, it can search."""
    verbs = {"search": _search_in(gallery, model)} if gallery else {}
    verbs |= {verb: kind for verb, kind in VERBS.items() if verb in model.verbs}
    model = copy.copy(model)
    model.uses_cache = False
    bearer = [Depends(HTTPBearer(auto_error=False))] if token else []  # Only so that /docs asks for it.
    app, worker = FastAPI(title=title, docs_url=None, redoc_url=None, dependencies=bearer), Worker(model)
    app.add_middleware(Guard, hosts=hosts, token=token)
    app.add_exception_handler(LadleError, lambda _, error: _response({"detail": str(error)}, 400))
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))  # A cancelled upload.
    for verb, kind in verbs.items():
        body = {} if kind.takes == "nothing" else {"requestBody": _body_schema(kind, model.codec.source)}
        app.post(f"/{verb}", name=verb, description=kind.__doc__, openapi_extra=body)(_endpoint(kind, worker))

    templates = jinja2.Environment(loader=jinja2.PackageLoader("ladle.server", "page"), autoescape=True)
    about = {"title": title, "model": description(model, list(verbs)), "scores": score_lines(model)}
    page = templates.get_template("page.html").render(about)
    app.get("/", include_in_schema=False)(lambda: HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY}))
    schema = "openapi.json" + (f"?{urlencode({'token': token})}" if token else "")
    app.get("/docs", include_in_schema=False)(lambda: get_swagger_ui_html(openapi_url=schema, title="Ladle"))
    app.get("/health", name="health")(lambda: {"status": "ok", "task": model.task, "verbs": list(verbs)})
    return app


def _search_in(source: str, model: Model) -> type[Verb]:
    """Embed a gallery. Its files go by their names alone, so that no answer shows a path of this machine."""
    gallery = model.require_verb("search").gallery_of(source)
    model.calibration.for_gallery(0.01, len(gallery.names), len(gallery.starts))  # It warns if it has to guess.
    names = [Path(name).name if os.path.isfile(name) else name for name in gallery.names]  # noqa: PTH113  # Any text.
    return search_in(replace(gallery, names=np.array(names)))


def _endpoint(kind: type[Verb], worker: Worker) -> Callable[[Request, Verb], Awaitable[Response]]:
    async def endpoint(request: Request, verb: Verb) -> Response:
        parts = _answer(request, verb, worker)
        about, first = await anext(parts), await anext(parts)  # A mistake shows by now, while it can have a status.
        if LINES in request.headers.get("accept", ""):
            return StreamingResponse(_lines([about, first], parts), media_type=LINES)
        rows = first["rows"] + [row async for part in parts for row in part["rows"]]
        response = await asyncio.to_thread(_response, rows)
        if about.get("warnings"):
            response.headers["Ladle-Warnings"] = json.dumps(about["warnings"])
        return response

    endpoint.__annotations__["verb"] = Annotated[kind, Query()]  # By this, FastAPI reads and documents the options.
    return endpoint


async def _answer(request: Request, verb: Verb, worker: Worker) -> AsyncGenerator[Json]:
    """Yield what is known of the inputs, and then their rows as they are done."""
    with tempfile.TemporaryDirectory(prefix="ladle-") as folder:
        with told(Path(folder)) as said:
            inputs = await _inputs(request, verb, worker.model, Path(folder))
        await asyncio.to_thread(_check, verb, worker.model, inputs)
        yield {"total": len(inputs.index), **inputs.about, **said}
        async for done, rows in worker.turns(verb, inputs.index):
            for row in rows if inputs.rows else ():
                row["cells"] = list(inputs.rows[int(row["input"]) - 1]) if "input" in row else None
            yield {"done": done, "rows": rows}


async def _lines(ready: list[Json], rest: AsyncGenerator[Json]) -> AsyncIterator[str]:
    async with contextlib.aclosing(rest):
        for part in ready:
            yield json.dumps(plain(part)) + "\n"
        async for part in rest:
            yield json.dumps(plain(part)) + "\n"


def _check(verb: Verb, model: Model, inputs: Inputs) -> None:
    """A table takes turns with other requests, so the limits are for each of its rows."""
    index = inputs.index
    for part in (
        (Index(index.origin, [""], [one]) for one in index.items) if inputs.rows and verb.shares_batches else [index]
    ):
        verb.check(model, part)


async def _inputs(request: Request, verb: Verb, model: Model, folder: Path) -> Inputs:
    codec = model.codec.source
    if verb.takes == "nothing":
        return Inputs(Index("the request"))
    if verb.takes == "items" and request.headers.get("content-type", "").startswith("multipart/"):
        takes_tables = codec.modality in ("text", "vector")
        async with request.form(max_files=MOST_WITH_TABLE if takes_tables else MOST_INPUTS) as form:
            files = [one for one in form.getlist("files") if isinstance(one, UploadFile)]
            if takes_tables and any(map(is_table, files)):
                return await asyncio.to_thread(from_table, files, model.reading_with(**verb.reading()), folder)
            index = from_files(files, codec, folder)
    else:
        require_within(len(await request.body()), "bytes of JSON")
        try:
            content = await request.json()
        except (ValueError, RecursionError) as error:
            raise LadleError('Send multipart `files`, or JSON such as {"inputs": [...]}.') from error
        index = from_json(content, codec, verb.takes == "codes", folder)
    if not index:
        raise LadleError("No inputs were given.")
    return Inputs(index)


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
