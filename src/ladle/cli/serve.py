"""Offer a model's verbs over HTTP, with a page for people who have no terminal."""

import argparse
import importlib.util
import ipaddress
import os
import secrets
import socket
from pathlib import Path
from urllib.parse import urlencode

from ladle.cli.common import add_model
from ladle.console import log
from ladle.errors import LadleError
from ladle.process import starting_up, yielding_threads
from ladle.tasks import load

NEEDED = {"fastapi": "fastapi", "uvicorn": "uvicorn", "python_multipart": "python-multipart"}


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--title", metavar="TEXT", help="the page's name (default: that of the model's folder)")
    parser.add_argument("--gallery", metavar="FOLDER", help="known people or things, for a metric model to look for")
    parser.add_argument(
        "--host", default="127.0.0.1", help="0.0.0.0 lets in other machines, with a token (default: %(default)s)"
    )
    parser.add_argument("--port", type=int, default=8000, help="0 takes any that is free (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    if lacking := [package for module, package in NEEDED.items() if not importlib.util.find_spec(module)]:
        raise LadleError(f"This needs Ladle's extra 'serve'. Install it with: pip install {' '.join(lacking)}")
    family = socket.AF_INET6 if ":" in args.host else socket.AF_INET
    try:
        listener = socket.create_server((args.host, args.port), family=family)
    except (OSError, OverflowError) as error:
        raise LadleError(f"Cannot listen on {args.host}, port {args.port}: {error}. Try another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer waits 40 ms for an acknowledgement.
    folder, (address, port, *_) = Path(args.model).expanduser().resolve(), listener.getsockname()
    is_local = ipaddress.ip_address(address).is_loopback
    hosts = frozenset({"localhost", address, args.host.lower()}) if is_local else None
    token = os.environ.get("LADLE_TOKEN") or (None if is_local else secrets.token_urlsafe(24))
    from ladle.server.process import Server, private_temporary_folder

    with private_temporary_folder() as scratch:
        with starting_up(), yielding_threads(folder):
            from ladle.server.app import create_app

            model = load(args.model, None, args.trust_code)
        title = args.title or (folder.parent if folder.name == "model" else folder).name
        app = create_app(model, title, hosts, token, args.gallery)
        print(_link(address, port, token), flush=True)
        log.info("Open that address in a browser. Ctrl-C stops the server.")
        if not is_local:
            log.info(f"Others reach it by this machine's name, {socket.gethostname()}. The traffic is not encrypted.")
        Server(app, scratch).run([listener])


def _link(address: str, port: int, token: str | None) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(address, f"[{address}]" if ":" in address else address)
    return f"http://{host}:{port}" + (f"/?{urlencode({'token': token})}" if token else "")
