"""A stand-in for wandb's server, on loopback. It knows enough for the real client to log in and to stream a run."""

import contextlib
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body)
        self.server.requests.append((self.path, request))
        answer = {"data": self._data(request.get("variables") or {})} if "graphql" in self.path else {}
        content = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _data(self, variables):
        """One answer serves every query, since the client picks out what it asked for."""
        project = {"id": "p", "name": "ladle", "entity": {"id": "e", "name": "team"}}
        run = {"id": "r", "name": variables.get("name"), "displayName": "run", "config": "{}", "project": project}
        return {
            "viewer": {"id": "u", "entity": "team", "username": "user", "flags": "{}", "teams": {"edges": []}},
            "serverInfo": {"features": [], "cliVersionInfo": {}},
            "model": project | {"bucket": None},
            "project": {"run": {"stopped": False}},
            "upsertBucket": {"bucket": run, "inserted": True},
            "createRunFiles": {"runID": "r", "uploadHeaders": [], "files": []},
        }

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []

    def history(self):
        files = (request.get("files") or {} for path, request in self.requests if path.endswith("file_stream"))
        return [json.loads(line) for one in files for line in one.get("wandb-history.jsonl", {}).get("content", [])]


@contextlib.contextmanager
def wandb_server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
