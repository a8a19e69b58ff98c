"""Every op declares what the passes need to know of it."""

import pytest

from graphlift.ops.core.definition import all_ops, zero_gradient
from graphlift.passes.axes import says_what_is_apart


@pytest.fixture(scope="module")
def built_in():
    return [op for op in all_ops().values() if op._function.__module__.startswith("graphlift.ops.")]


def names(ops):
    return sorted(op.name for op in ops)


def test_each_primitive_says_how_it_treats_axes(built_in):
    silent = [op for op in built_in if not (op.body or says_what_is_apart(op) or op.traits.whole)]
    assert not names(silent), "declare pointwise, along, apart, batch_axes or else whole: see ops/core/traits.py"


def test_traits_name_parameters(built_in):
    def listed(traits):
        lists = [traits.same, traits.indices, traits.steps, traits.along, traits.apart, traits.per_axis, traits.sizes]
        return {*" ".join(lists).split(), *traits.batch_axes}

    assert not names(op for op in built_in if not listed(op.traits) <= {*op.input_names, *op.attribute_names})


def test_a_pointwise_op_that_is_flat_between_jumps_is_a_step(built_in):
    flat = [op for op in built_in if op.differentiate is zero_gradient and op.traits.pointwise]
    assert names(op for op in flat if not op.traits.steps) == ["stop_gradient"]


def test_an_op_with_a_layout_says_so(built_in):
    laid_out = [op for op in built_in if "channels_last" in op.attribute_names and op.name != "conv_filter_grad"]
    assert not names(op for op in laid_out if not (op.traits.slides or op.traits.by_channel))


def test_a_window_with_strides_counts_its_operations(built_in):
    assert not names(
        op for op in built_in if op.traits.slides and "strides" in op.attribute_names and not op.count_flops
    )
