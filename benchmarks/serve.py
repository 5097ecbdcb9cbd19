"""`ladle serve`: a warm request beside the same call in Python, then many clients at once.

python benchmarks/serve.py MODEL FILE
"""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

import ladle

CLIENTS, REQUESTS, ROUNDS = 16, 2000, 4


def milliseconds(call):
    times = []
    for _ in range(60):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[10:])


def main(folder, file):
    model = ladle.load(folder)
    in_python, label = milliseconds(lambda: model.predict(file)), model.predict(file).label[0]
    words = sys.executable, "-m", "ladle", "serve", folder, "--port", "0"
    server, content = psutil.Popen(words, stdout=subprocess.PIPE, text=True), file.read_bytes()
    try:
        with httpx.Client(base_url=server.stdout.readline().strip(), trust_env=False, timeout=120) as client:

            def is_answered(number=0):
                rows = client.post("/predict", files={"files": (str(number), content)}).json()
                return (rows[0]["input"], rows[0]["label"]) == (str(number), label)

            served = milliseconds(is_answered)
            print(f"Python {in_python:.1f} ms, served {served:.1f} ms; the goal is {1.5 * in_python + 5:.1f} ms.")
            with ThreadPoolExecutor(CLIENTS) as pool:
                for _ in range(ROUNDS):
                    start, count = time.perf_counter(), REQUESTS // ROUNDS
                    right, rate = sum(pool.map(is_answered, range(count))), count / (time.perf_counter() - start)
                    print(f"{right} of {count} answered, {rate:.0f} a second, {server.memory_info().rss / 1e6:.0f} MB")
    finally:
        server.kill()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
