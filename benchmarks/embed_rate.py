"""How fast a face model embeds a folder of photos, once it is loaded.

python benchmarks/embed_rate.py MODEL FOLDER
"""

import json
import os
import sys
import time

os.environ["OMP_WAIT_POLICY"] = "passive"  # As the command line sets it.

import ladle

if __name__ == "__main__":
    model, start = ladle.load(sys.argv[1]), time.monotonic()
    found = model.embed(sys.argv[2], details=True)
    rate = len(set(found.input)) / (time.monotonic() - start)
    print(json.dumps({"photos_a_second": rate, "with_a_face": len(set(found.input[found.error == ""]))}))
