"""One half of `ladle predict`, in a process that starts in the same way.

python benchmarks/predict_parts.py MODEL FOLDER decoding|forward
"""

import sys
from collections import deque

import ladle
from ladle.process import starting_up
from ladle.tensors import prepare

if __name__ == "__main__":
    with starting_up():
        import torch

        from ladle.data.store.parallel import chunk_size, chunked, in_parallel

        model = ladle.load(sys.argv[1])
    chunks = list(chunked(model.collect(sys.argv[2]).items, chunk_size(model.codec)))
    if sys.argv[3] == "decoding":
        deque(in_parallel(model.codec.decode_all, chunks), maxlen=0)
    else:
        batch = prepare(model.codec, torch.from_numpy(model.codec.decode_all(chunks[0])[0]))
        for chunk in chunks:
            model.apply(model.net, batch[: len(chunk)])
