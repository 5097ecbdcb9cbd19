"""Offer a model's verbs over HTTP, with a page to try it on."""

import argparse
import importlib.util
import ipaddress
import socket
from pathlib import Path

from ladle.cli.common import add_model
from ladle.console import log
from ladle.errors import LadleError
from ladle.process import starting_up, yielding_threads
from ladle.tasks import load

NEEDED = {"fastapi": "fastapi", "uvicorn": "uvicorn", "python_multipart": "python-multipart"}


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets in other machines (default: %(default)s)")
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
    with starting_up(), yielding_threads(folder):
        from ladle.server.process import Server

        model = load(args.model, None, args.trust_code)

    hosts = frozenset({"localhost", address, args.host.lower()}) if ipaddress.ip_address(address).is_loopback else None
    if hosts is None:
        log.warning("There is no login and no encryption: anyone who can reach this port can use the model.")
    server = Server(model, (folder.parent if folder.name == "model" else folder).name, hosts)
    print(f"http://{f'[{address}]' if ':' in address else address}:{port}", flush=True)
    log.info("Open that address in a browser. Ctrl-C stops the server.")
    server.run([listener])
