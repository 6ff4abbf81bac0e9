"""Opening an ONNX graph, for the exported network and for the language model."""

import os
from pathlib import Path
from typing import Any


def onnx_session(graph: bytes | Path, threads: int = 1) -> Any:
    """A quiet ONNX Runtime session on the CPU, with telemetry off."""
    # Read as the library loads, which otherwise stores a device ID and reports to its maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors still raise
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
