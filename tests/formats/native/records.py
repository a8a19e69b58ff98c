"""Feeds and results of any type as JSON, bit for bit."""

import base64

import numpy as np

from graphlift.ir import dtypes


def _text(data):
    return base64.b64encode(data).decode()


def encode(data):
    if data is None or isinstance(data, list):
        return data and [encode(item) for item in data]
    if isinstance(data, dict):
        return {"pairs": [[np.asarray(key).item(), encode(item)] for key, item in data.items()]}
    array = dtypes.as_array(data)
    content = [*map(_text, array.flat)] if array.dtype == dtypes.STRING else _text(array.tobytes())
    return {"dtype": dtypes.name(array.dtype), "shape": array.shape, "base64": content}


def decode(record):
    if record is None or isinstance(record, list):
        return record and [decode(item) for item in record]
    if "pairs" in record:
        return {key: decode(item) for key, item in record["pairs"]}
    if record["dtype"] == "string":
        return np.array([*map(base64.b64decode, record["base64"])], object).reshape(record["shape"])
    return np.frombuffer(base64.b64decode(record["base64"]), dtypes.as_dtype(record["dtype"])).reshape(record["shape"])
