"""The arrays and attributes of an HDF5 file. Whatever could lead to another file is refused."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import h5py
import numpy as np

from graphlift._limits import limits
from graphlift.errors import GraphliftError, ModelError
from graphlift.formats.keras.isolation import Item, isolated
from graphlift.ir import Array, dtypes
from graphlift.ir.tracing import DATA_FAULTS

_ATTRIBUTES = re.compile(r"model_config|keras_version|(layer|weight)_names\d*")
_TRAINING_ONLY = ("/optimizer", "/optimizer_weights")
_GROUPS_PER_LEVEL = 4  # of nested models
_FILTERS = {getattr(h5py.h5z, f"FILTER_{name}") for name in ("DEFLATE", "SHUFFLE", "FLETCHER32", "SZIP", "LZF")}
_BEST_COMPRESSION = 1100  # deflate's
_BFLOAT16 = np.dtype("V2")  # HDF5 has no such type, so Keras stores two raw bytes
_DAMAGED = "the HDF5 data is truncated or damaged"


class Hdf5(NamedTuple):
    """Paths begin with a slash, and the root's is empty."""

    arrays: dict[str, Array]
    attributes: dict[str, dict[str, Any]]  # of every group


def read_hdf5(file: IO[bytes]) -> Hdf5:
    """The HDF5 library trusts the offsets and sizes in a file, so it runs in a process of its own."""
    items = isolated(_items(file), file.seek(0, io.SEEK_END), _DAMAGED)
    arrays = {path: _tensor(item) for path, item in items if isinstance(item, np.ndarray)}
    return Hdf5(arrays, {path: item for path, item in items if isinstance(item, dict)})


def _items(file: IO[bytes]) -> Iterator[Item]:
    try:
        with h5py.File(file, "r") as root:
            yield from _walk(root)
    except GraphliftError:
        raise
    except (OSError, RuntimeError, *DATA_FAULTS) as error:
        raise ModelError(f"{_DAMAGED}: {error!s:.200}") from None


def _walk(root: Any) -> Iterator[Item]:
    """Each group's attributes, and each array."""
    pending, seen, count, total = [("", root)], set(), 0, 0
    while pending:
        path, group = pending.pop()
        if group.id in seen:
            raise _refusal(path, "a second link to a group")
        seen.add(group.id)
        limits.check("nesting", path.count("/") // _GROUPS_PER_LEVEL)
        limits.check("nodes", count := count + len(group))
        yield path, {key: _text(group.attrs[key]) for key in group.attrs if _ATTRIBUTES.fullmatch(key)}
        for name in group.id:
            # Keras 2.13 on Windows joined paths with backslashes.
            inner = path + "/" + name.decode(errors="surrogateescape").replace("\\", "/")
            if group.id.links.get_info(name).type != h5py.h5l.TYPE_HARD:
                raise _refusal(inner, "a link")
            member = h5py.h5o.open(group.id, name)
            if isinstance(member, h5py.h5g.GroupID):
                pending.append((inner, h5py.Group(member)))
            elif isinstance(member, h5py.h5d.DatasetID):
                _check_storage(inner, member)
                is_numbers = member.dtype.kind in "biufc" or member.dtype == _BFLOAT16
                if is_numbers and not path.startswith(_TRAINING_ONLY):
                    limits.check("memory", total := total + _checked_size(inner, member))
                    yield inner, _array(member)


def _refusal(path: str, what: str) -> ModelError:
    return ModelError(f"{path!r} is {what}, which Keras does not write and which is never followed")


def _check_storage(path: str, dataset: Any) -> None:
    storage = dataset.get_create_plist()
    if storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL:
        raise _refusal(path, "a reference to external storage")
    if {storage.get_filter(index)[0] for index in range(storage.get_nfilters())} - _FILTERS:
        raise _refusal(path, "a reference to a filter plugin")


def _checked_size(path: str, dataset: Any) -> int:
    size: int = math.prod(dataset.shape) * dataset.dtype.itemsize
    limits.check("tensor_bytes", size)
    if size > _BEST_COMPRESSION * (stored := dataset.get_storage_size()):
        raise ModelError(f"{path!r} declares {size:,} bytes, but the file stores {stored:,} for it")
    return size


def _array(dataset: Any) -> Array:
    array = np.empty(dataset.shape, dataset.dtype)
    if array.size:
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, array)
    return array


def _tensor(array: Array) -> Array:
    if array.dtype == _BFLOAT16:
        return array.view(dtypes.as_dtype("bfloat16"))
    return array.astype(dtypes.as_dtype(array.dtype), copy=False)


def _text(attribute: Any) -> Any:
    """A string, or a list of them."""
    if isinstance(attribute, np.ndarray):
        return [_text(item) for item in attribute.ravel().tolist()]
    return attribute.decode(errors="surrogateescape") if isinstance(attribute, bytes) else str(attribute)
