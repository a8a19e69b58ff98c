"""What has been released keeps working. To record an addition, run `python -m tests.test_public_api`."""

import inspect
from pathlib import Path

import typer

import graphlift
from graphlift import errors, mapping, onnx_backend, ops
from graphlift.cli import app
from graphlift.ops.core.definition import Op
from graphlift.validation import Report

SNAPSHOT = Path(__file__).with_name("public_api.txt")


def flags():
    root = typer.main.get_command(app)
    for name, command in {"graphlift": root, **root.commands}.items():
        options = [option for option in command.params if option.param_type_name == "option"]
        yield from ((name, flag) for option in options for flag in option.opts + option.secondary_opts)


def described(name, member):
    if isinstance(member, Op):
        return f"ops.{member!r}"
    if not inspect.isroutine(member):
        return name
    signature = inspect.signature(member)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return f"{name}{inspect.Signature(parameters)}"


def public_api():
    owners = {"graphlift": graphlift, "ops": ops, "mapping": mapping, "onnx_backend": onnx_backend}
    owners |= {"Graph": graphlift.Graph, "Report": Report("", ""), "limits": graphlift.limits}
    owners |= {"mapping.tensorflow": mapping.tensorflow, "mapping.to_tensorflow": mapping.to_tensorflow}
    owners |= {"mapping.onnx": mapping.onnx, "mapping.to_onnx": mapping.to_onnx}
    lines = [f"$ {command} {flag}" for command, flag in flags()]
    lines += [f"errors.{name}" for name, member in vars(errors).items() if name.endswith("Error")]
    for prefix, owner in owners.items():
        names = getattr(owner, "__all__", None) or [name for name in dir(owner) if not name.startswith("_")]
        lines += [described(f"{prefix}.{name}", getattr(owner, name)) for name in names]
    return sorted(lines)


def test_the_public_api_is_as_recorded():
    assert public_api() == SNAPSHOT.read_text("utf-8").splitlines()


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join([*public_api(), ""]), "utf-8")
