"""Networks are trained in Keras and run through LiteRT, which needs no TensorFlow import."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from ai_edge_litert.interpreter import Interpreter

_STDERR = 2
_stderr_lock = Lock()


def load_interpreter(model: Path | bytes) -> Any:
    """Create a single-threaded interpreter, because each core already runs a worker process."""
    source = {"model_content": model} if isinstance(model, bytes) else {"model_path": str(model)}
    interpreter = Interpreter(**source, num_threads=1)
    with _suppress_stderr():
        interpreter.allocate_tensors()
    return interpreter


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    """LiteRT logs its delegate from C++, and has no setting to disable that."""
    with _stderr_lock, Path(os.devnull).open("wb") as null_device:
        original = os.dup(_STDERR)
        os.dup2(null_device.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
