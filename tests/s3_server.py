"""An S3 server on loopback, which notes what is read from it, and can be slow or fail: `python -m tests.s3_server`."""

import contextlib
import json
import logging
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import fsspec

SECRET = "a-secret-that-must-stay-here"


@dataclass
class Bucket:
    folder: Path
    endpoint: str
    url = "s3://bucket"

    @property
    def variables(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "first",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }

    @property
    def files(self):
        return fsspec.filesystem("s3", key="tests", secret=SECRET, endpoint_url=self.endpoint, use_listings_cache=False)

    def put(self, folder, name):
        self.files.put(f"{folder}/", f"{self.url}/{name}/", recursive=True)
        return f"{self.url}/{name}"

    def behave(self, delay=0, fails_every=0):
        (self.folder / "behaviour").write_text(json.dumps([delay, fails_every]))
        (self.folder / "reads").write_text("")

    def reads(self):
        """Who has read how many bytes of which key, since `behave`."""
        return [json.loads(line) for line in (self.folder / "reads").read_text().splitlines()]


@contextlib.contextmanager
def started(folder):
    Bucket(folder, "").behave()
    with subprocess.Popen([sys.executable, __file__, folder], stdout=subprocess.PIPE, text=True) as server:
        try:
            bucket = Bucket(folder, f"http://127.0.0.1:{int(server.stdout.readline())}")
            bucket.files.mkdir("bucket")
            yield bucket
        finally:
            server.kill()


def serve(folder):
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    s3, seen = create_backend_app("s3"), []

    def app(request, start):
        delay, fails_every = json.loads((folder / "behaviour").read_text())
        time.sleep(delay)
        seen.append(None)
        if fails_every and len(seen) % fails_every == 0 and request["REQUEST_METHOD"] == "GET":
            start("503 Slow Down", [])
            return [b"<Error><Code>SlowDown</Code></Error>"]
        body = b"".join(s3(request, start))
        if request["REQUEST_METHOD"] == "GET" and not request["QUERY_STRING"]:
            who = request.get("HTTP_AUTHORIZATION", "").partition("Credential=")[2].partition("/")[0]
            with (folder / "reads").open("a") as file:
                file.write(json.dumps([who, len(body), request["PATH_INFO"]]) + "\n")
        return [body]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
