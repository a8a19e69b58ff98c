"""What keeps the source quick to load and easy to find one's way in."""

import inspect
import subprocess
import sys
from pathlib import Path

from graphlift import ops
from graphlift.ops.core.definition import all_ops
from tests.conftest import FIXTURES

ROOT = Path(__file__).parents[1]


def test_a_small_model_loads_only_what_it_needs():
    script = "import sys, graphlift; graphlift.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, FIXTURES / "shapes.pb"], text=True).split()
    assert len([name for name in modules if name.startswith("graphlift")]) <= 100
    assert not {"onnx", "h5py", "flatbuffers", "scipy", "tensorflow", "numba"} & set(modules)


def test_the_tables_indexes_are_up_to_date():
    subprocess.run([sys.executable, ROOT / "scripts" / "generate_indexes.py", "--check"], check=True)


def test_every_op_explains_itself():
    assert [name for name, op in all_ops().items() if not op.__doc__] == []
    assert list(inspect.signature(ops.conv).parameters)[:4] == ["x", "w", "bias", "strides"]
