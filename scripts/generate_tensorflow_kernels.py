"""Write down which dtypes the installed TensorFlow runs each op for on a CPU."""

import json

from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.formats.tensorflow.write.kernels import DATA


def merged(kernels):
    """Fewer kernels that allow the same: two that differ in one attribute become one."""
    for name in sorted({name for kernel in kernels for name in kernel}):
        groups = {}
        for kernel in kernels:
            others = json.dumps({key: value for key, value in kernel.items() if key != name}, sort_keys=True)
            group = groups.setdefault((others, name in kernel), dict(kernel))
            if name in kernel:
                group[name] = sorted({*group[name], *kernel[name]})
        kernels = list(groups.values())
    return sorted(kernels, key=lambda kernel: json.dumps(kernel, sort_keys=True))


def generate():
    from tensorflow.python.framework import kernels, op_def_registry

    by_op = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type != "CPU" or kernel.label or op_def(kernel.op) is None:
            continue
        declared = [attr for attr in op_def_registry.get(kernel.op).attr if attr.type == "type"]
        allowed = {attr.name: set(attr.allowed_values.list.type) for attr in declared}
        for constraint in kernel.constraint:
            if constraint.name in allowed:
                types = set(constraint.allowed_values.list.type)
                allowed[constraint.name] = (allowed[constraint.name] or types) & types or {0}
        by_op.setdefault(kernel.op, []).append({name: sorted(types) for name, types in allowed.items() if types})
    lines = [f"{op}\t{json.dumps(merged(by_op[op]), separators=(',', ':'), sort_keys=True)}\n" for op in sorted(by_op)]
    return "".join(lines)


if __name__ == "__main__":
    DATA.write_text(generate(), "utf-8")
