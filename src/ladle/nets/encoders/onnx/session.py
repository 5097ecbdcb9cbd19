"""Run an ONNX net that gives one vector for each colour image."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ladle.data import Array
from ladle.errors import LadleError, first_line


class Session:
    """A session runs an ONNX net on images. Given a number of `threads`, each thread takes whole items, one by one."""

    def __init__(self, content: bytes, name: str, threads: int | None = None) -> None:
        import onnxruntime

        self.content, self.name, self.threads, options = content, name, threads, onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = (
            1 if threads else int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
        )
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The decoders need those cores.
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no common base.
            raise self._refusal(f"onnxruntime cannot load it ({first_line(error)})") from error
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if len(inputs) != 1 or len(outputs) != 1:
            raise self._refusal(f"it has {len(inputs)} inputs and {len(outputs)} outputs, not one of each")
        shape = [size if isinstance(size, int) else None for size in inputs[0].shape]
        if len(shape) != 4 or 3 not in (shape[1], shape[3]) or shape[0] not in (None, 1):
            raise self._refusal(f"it takes the shape {inputs[0].shape}, not N x 3 x H x W or N x H x W x 3")
        self.input, self.one_at_a_time, self.channels_last = inputs[0].name, shape[0] == 1, shape[1] != 3
        self.size = shape[1:3] if self.channels_last else shape[2:]  # None where it takes any.
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __reduce__(self) -> tuple[type["Session"], tuple[bytes, str, int | None]]:
        return Session, (self.content, self.name, self.threads)

    def __call__(self, batch: Array) -> Array:
        parts = np.split(batch, len(batch)) if self.one_at_a_time or self.threads else [batch]
        try:
            with ThreadPoolExecutor(self.threads or 1) as pool:
                vectors = np.concatenate(
                    list(pool.map(lambda part: self._session.run(None, {self.input: part})[0], parts))
                )
        except Exception as error:
            raise self._refusal(f"it fails on {batch.shape} ({first_line(error)})") from error
        if vectors.size != len(batch) * vectors.shape[min(1, vectors.ndim - 1)] or vectors.dtype.kind != "f":
            raise self._refusal(f"it gives {vectors.dtype} of shape {vectors.shape}, not a vector for each image")
        return vectors.reshape(len(batch), -1).astype(np.float32)

    def _refusal(self, why: str) -> LadleError:
        return LadleError(f"{self.name} is no ONNX embedding of images: {why}. Set net.path=FILE to one.")
