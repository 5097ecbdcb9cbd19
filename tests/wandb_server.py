"""A stand-in for wandb's server, on loopback. It knows enough for the real client to log in, stream and fetch."""

import contextlib
import gzip
import json
import threading
from base64 import b64encode
from hashlib import md5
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

    def do_GET(self):
        """Serve the files of the one artifact, and its manifest."""
        files = {file.name: file.read_bytes() for file in self.server.artifact.iterdir()}
        entries = {
            name: {"digest": b64encode(md5(own).digest()).decode(), "size": len(own)} for name, own in files.items()
        }
        manifest = {"version": 1, "storagePolicy": "wandb-storage-policy-v1", "contents": entries}
        content = files.get(self.path[1:]) or json.dumps(manifest | {"storagePolicyConfig": {}}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _artifact(self, name):
        """Answer the queries for an artifact, which has the alias `best` alone."""
        project = {"id": "p", "internalId": "p", "name": "ladle", "entity": {"name": "team"}}
        collection = {"__typename": "ArtifactSequence", "name": "model-r", "project": project}
        common = {"id": "a", "versionIndex": 0, "createdAt": "2026-01-01T00:00:00", "aliases": []}
        artifact = dict.fromkeys(("description", "metadata", "historyStep", "commitHash", "updatedAt")) | common
        artifact |= {
            "artifactSequence": collection,
            "artifactType": {"name": "model"},
            "state": "COMMITTED",
            "tags": [],
        }
        artifact |= {"ttlDurationSeconds": 0, "ttlIsInherited": True, "size": 1, "digest": "d", "fileCount": 1}
        membership = common | {"artifactCollection": collection, "artifact": artifact}
        urls = [
            {"name": one.name, "directUrl": f"{self.server.url}/{one.name}"} for one in self.server.artifact.iterdir()
        ]
        files = {"pageInfo": {"endCursor": None, "hasNextPage": False}, "edges": [{"node": one} for one in urls]}
        return {
            "artifact": {"currentManifest": {"file": {"directUrl": f"{self.server.url}/manifest"}}},
            "project": {
                "artifactCollectionMembership": membership if name == "model-r:best" else None,
                "artifactCollection": collection | {"artifactMembership": {"files": files}},
            },
        }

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
        } | (self._artifact(variables.get("name")) if self.server.artifact else {})

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.artifact = f"http://127.0.0.1:{self.server_port}", [], None

    def history(self):
        files = (request.get("files") or {} for path, request in self.requests if path.endswith("file_stream"))
        return [json.loads(line) for one in files for line in one.get("wandb-history.jsonl", {}).get("content", [])]


@contextlib.contextmanager
def wandb_server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
