"""Creation of ONNX Runtime sessions."""

import onnxruntime

from ..arrays import Array


def create_session(model: bytes, thread_count: int, initializers: dict[str, Array]) -> onnxruntime.InferenceSession:
    """Return a CPU session for a serialised ONNX model. Its `run` releases the GIL and is thread-safe.

    Args:
        model: The contents of an .onnx file.
        thread_count: The number of threads per run, including the caller's.
        initializers: The values of the model's external initializers.

    Raises:
        ValueError: If ONNX Runtime rejects the model.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.force_spinning_stop", "1")  # otherwise workers busy-wait between runs
    options.enable_mem_pattern = False  # it would allocate the activations a second time, for no gain in speed
    options.use_deterministic_compute = True
    options.log_severity_level = 4  # errors are raised as exceptions, and need no second report on stderr
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in initializers.values()]
    options.add_external_initializers(list(initializers), values)
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exception types share no other base class
        raise ValueError(f"ONNX Runtime cannot load the network: {error}") from None
