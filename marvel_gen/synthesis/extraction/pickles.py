"""Reading pickles and PyTorch weights without importing or calling anything that they name."""

import io
import pickle
import zipfile
from collections import OrderedDict
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2"}


class Inert:
    """Stands for any class or function. It keeps its arguments and its state, and does nothing."""

    origin = ""  # the module that the pickle named
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Storage(NamedTuple):
    key: str
    dtype: str


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        return type(name, (Inert,), {"origin": module})

    def persistent_load(self, saved: Any) -> _Storage:
        return _Storage(saved[2], _STORAGES[saved[1].__name__])


def unpickle(file: IO[bytes]) -> Any:
    return _Reader(file).load()


def array_of(saved: Inert) -> NDArray[np.float64]:
    """A pickled numpy array of floats, flat. Protocol 5 passes its bytes as an argument."""
    data, dtype = (saved.state[4], saved.state[2]) if saved.state else saved.arguments[:2]
    return np.frombuffer(data, {"f4": "<f4", "f8": "<f8"}[dtype.arguments[0]]).astype(np.float64)


def read_weights(saved: bytes) -> dict[str, NDArray[np.float32]]:
    """A state dict from `torch.save`, in its zip format or in that of PyTorch before 1.6."""
    file = io.BytesIO(saved)
    if saved.startswith(b"PK"):
        archive = zipfile.ZipFile(file)
        blobs = {name.rpartition("/")[2]: archive.read(name) for name in archive.namelist()}
        tensors = unpickle(io.BytesIO(blobs["data.pkl"]))
    else:
        _magic, _version, _system, tensors, keys = (unpickle(file) for _ in range(5))
        dtypes = dict(tensor.arguments[0] for tensor in tensors.values())
        blobs = {}
        for key in keys:
            count = int.from_bytes(file.read(8), "little")
            blobs[key] = file.read(count * np.dtype(dtypes[key]).itemsize)
    return {name: _tensor(blobs, *tensor.arguments[:4]) for name, tensor in tensors.items()}


def _tensor(
    blobs: dict[str, bytes], storage: _Storage, offset: int, shape: Any, strides: Any
) -> NDArray[np.float32]:
    size = np.dtype(storage.dtype).itemsize
    steps = [stride * size for stride in strides]
    view = np.ndarray(shape, storage.dtype, blobs[storage.key], offset * size, steps)
    return view.astype(np.float32)
