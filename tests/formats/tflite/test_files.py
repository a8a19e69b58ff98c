"""What a TensorFlow Lite file holds beside its ops: names, signatures, buffers and state, sound and damaged."""

import pickle
import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers

import graphlift
from graphlift.errors import InputError, LimitError, ModelError, UnsupportedError
from graphlift.formats.tflite import flatbuffer
from scripts import generate_tflite_schema
from tests import oracles
from tests.conftest import FIXTURES
from tests.formats.tflite import cases
from tests.formats.tflite.models import File, Spec, coded, const, lite, reference, spec

IMAGE = np.clip(np.load(FIXTURES / "shapes.npz")["image"][:16] * 40 - 30, -128, 127).astype("int8")
X, W = np.float32([1, -2, 3]), np.float32([10, 20, 30])


def run(case, **options):
    return list(graphlift.load(bytes(case.file), **options).run(case.feeds).values())


def test_the_schema_is_the_installed_one():
    assert generate_tflite_schema.TARGET.read_text("utf-8") == generate_tflite_schema.generate()


def test_a_converters_files_classify_as_their_source_does(shapes, pictures):
    expected = shapes.run({"image": pictures})["probabilities"]
    found = graphlift.load(FIXTURES / "shapes.tflite").run({"image": pictures})["probabilities"]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_converters_integer_file_is_exact_in_every_run(tmp_path):
    """From the third on, compiled kernels may run it."""
    path, image = FIXTURES / "shapes_int8.tflite", IMAGE
    graph, (expected,) = graphlift.load(path), reference(path.read_bytes())([image])
    graphlift.save(graph, tmp_path / "copy.safetensors")
    for runner in (*[graph] * 4, graphlift.load(tmp_path / "copy.safetensors"), pickle.loads(pickle.dumps(graph))):
        np.testing.assert_array_equal(runner.run({"image": image})["probabilities"], expected)
    assert len(np.unique(expected)) > 2


def test_inspect_says_what_the_codes_stand_for(command):
    assert (
        "probabilities has scale 0.00390625 and zero point -128" in command("inspect fixtures/shapes_int8.tflite").out
    )


def with_signatures():
    first, second = (file := File()).graph(), file.graph()
    for key, graph, op in (("negate", first, "NEG"), ("square", second, "SQUARE")):
        graph.gives(graph.op(op, X))
        sides = {"inputs": [{"name": "x", "tensor_index": 0}], "outputs": [{"name": "y", "tensor_index": 1}]}
        file.table["signature_defs"].append({"signature_key": key, "subgraph_index": graph.index, **sides})
    return bytes(file)


def test_a_tensor_goes_by_its_key_and_by_its_name():
    model = with_signatures()
    assert graphlift.load(model).run({"x": X})["y"].tolist() == [-1, 2, -3]
    assert graphlift.load(model, ["t0"], ["t1"], signature="square").run({"t0": X})["t1"].tolist() == [1, 4, 9]
    with pytest.raises(InputError, match=r"no signature 'cube'; the model has \['negate', 'square'\]"):
        graphlift.load(model, signature="cube")


def test_tensors_without_names_or_with_the_same_one_are_told_apart():
    case = lite("SUB", X, W)
    for tensor, name in zip(case.table["tensors"], ("same", "same", None)):
        tensor["name"] = name
    assert graphlift.load(bytes(case.file)).run({"same": X, "same__1": W})["tensor_2"].tolist() == [-9, -22, -27]


def test_a_graph_is_cut_around_what_is_not_supported():
    graph = File().graph()
    graph.gives(graph.op("NEG", graph.op("Mine", X, results=[Spec(fields={"shape": [3]})])))
    assert graphlift.load(bytes(graph.file), inputs=["t1"]).run({"t1": X})["t2"].tolist() == [-1, 2, -3]


def test_a_plugin_maps_a_custom_op(own_rows):
    graphlift.mapping.tflite.custom("Scale")(lambda x, *, factor: x * factor)
    assert run(lite("Scale", X, factor=2.0))[0].tolist() == [2, -4, 6]


def test_open_sizes_stay_open():
    case = lite("NEG", spec(np.ones((1, 3), "float32"), fields={"shape_signature": [-1, 3]}))
    assert graphlift.load(bytes(case.file)).outputs["t1"].shape == (None, 3)


def test_weights_behind_the_flatbuffer():
    case = lite("ADD", X, const(W))
    case.file.table["buffers"][1] = {"offset": 1024, "size": W.nbytes}
    model = bytes(case.file).ljust(1024, b"\0") + W.tobytes()
    assert graphlift.load(model).run(case.feeds)["t2"].tolist() == reference(model)([X])[0].tolist() == [11, 18, 33]
    with pytest.raises(ModelError, match="the weights are cut short: they should end at byte 1,036 of 1,035"):
        graphlift.load(model[:-1])


@pytest.mark.parametrize("name", ["weights.bin", "../weights.bin"])
def test_weights_in_a_file_beside_it(name, tmp_path):
    case = lite("ADD", X, Spec(fields={"shape": [3], "external_buffer": 7}))
    case.file.table["external_buffer_groups"] = [{"name": name}]
    case.file.table["external_buffers"] = [{"id": 7, "offset": 4, "length": W.nbytes}]
    (folder := tmp_path / "model").mkdir()
    (folder / name).write_bytes(bytes(4) + W.tobytes())
    (folder / "m.tflite").write_bytes(bytes(case.file))
    if name == "weights.bin":
        assert graphlift.load(folder / "m.tflite").run(case.feeds)["t2"].tolist() == [11, 18, 33]
    else:
        with pytest.raises(ModelError, match="outside the model's folder"):
            graphlift.load(folder / "m.tflite")


def test_weights_with_a_scale_for_each_block():
    graph = File().graph()
    scales = graph.tensor(const(np.float16([[1, 10], [100, 0.5]])))
    details = {
        "details_type": "BlockwiseQuantization",
        "details": {"scales": scales, "zero_points": -1, "block_size": 2},
    }
    table = spec(const(np.int8([[1, 2, 3, 4], [-1, -2, -3, -4]])), fields={"quantization": details})
    graph.gives(graph.op("EMBEDDING_LOOKUP", np.int32([1, 0]), table))
    assert run(graph)[0].tolist() == [[-100, -200, -1.5, -2], [1, 2, 30, 40]]


def test_weights_that_are_all_zero_may_have_a_scale_of_zero():
    """TensorFlow's converter writes such, though LiteRT aborts on them."""
    zeros, x = const(coded(np.int16([0, 0]), 0.0)), coded(np.int16([30, -6]), 0.1)
    assert run(lite("SUB", zeros, x, results=[Spec("int16", 0.3)]))[0].tolist() == [-10, 2]


def test_variables_are_the_state():
    graph = graphlift.load(bytes(cases.counting(3).file))
    assert {name: x.tolist() for name, x in graph.state.items()} == {"total": [1, 2]}
    assert graphlift.load(bytes(cases.vocabulary().file)).state == {}


def test_a_flex_op_goes_through_tensorflows_table():
    from graphlift.formats.tensorflow.protos import GraphDef

    node = GraphDef().node.add(name="node", op="Cumprod")
    node.attr["T"].type, node.attr["Tidx"].type, node.attr["reverse"].b = 1, 3, True
    options = flexbuffers.Builder()
    with options.Vector():
        options.String("Cumprod")
        options.String(node.SerializeToString().decode())
    case = lite("FlexCumprod", X, const(0), custom=bytes(options.Finish()))
    assert run(case)[0].tolist() == [-6, -6, 3]
    with pytest.raises(UnsupportedError, match=r"FlexReadFile .*a model is only data"):
        run(lite("FlexReadFile", X, custom=b""))


def test_an_integer_files_pairs_run_on_onnx_runtimes_integer_kernels(tmp_path):
    import onnx
    import onnxruntime

    graph, image = graphlift.load(FIXTURES / "shapes_int8.tflite"), IMAGE
    graphlift.save(graph, tmp_path / "out.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "out.onnx", options).run(None, {"image": image})
    kernels = [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]
    assert kernels.count("QLinearConv") == 2 and "QGemm" in kernels
    np.testing.assert_allclose(found.astype(int), graph.run({"image": image})["probabilities"], atol=8)


def test_an_integer_file_is_written_as_the_same_integer_ops(tmp_path):
    original, image = (FIXTURES / "shapes_int8.tflite").read_bytes(), IMAGE
    graphlift.save(graphlift.load(original), tmp_path / "again.tflite")
    again = (tmp_path / "again.tflite").read_bytes()
    oracles.assert_same(reference(again)([image]), reference(original)([image]))


def damaged(change):
    case = lite("ADD", X, const(W))
    change(case.table, case.file.table)
    return bytes(case.file)


def calling_itself():
    graph = File().graph()
    return bytes(graph.gives(graph.op("STABLEHLO_COMPOSITE", X, decomposition_subgraph_index=0)).file)


def doubling(depth):
    """Each subgraph calls the next one twice."""
    graphs = [(file := File()).graph(), *(file.graph() for _ in range(depth))]
    for graph in graphs:
        x = graph.parameter("float32")
        for _ in range(2 if graph is not graphs[-1] else 0):
            x = graph.op("STABLEHLO_COMPOSITE", x, decomposition_subgraph_index=graph.index + 1)
        graph.gives(x)
    return bytes(file)


SOUND = damaged(lambda graph, model: None)
DAMAGED = {
    r"cut short or damaged: it has 100 bytes": SOUND[:100],
    r"cut short or damaged.*at offset 4,294,967,280": struct.pack("<I", 2**32 - 16) + SOUND[4:],
    "refers to tensor 9, but has 3": damaged(lambda graph, _: graph["operators"][0].update(inputs=[0, 9])),
    "refers to buffer 5, but has 2": damaged(lambda graph, _: graph["tensors"][1].update(buffer=5)),
    "refers to operator code 1, but has 1": damaged(lambda graph, _: graph["operators"][0].update(opcode_index=1)),
    r"'t1' is float32\[4\], but has only 12 bytes": damaged(lambda graph, _: graph["tensors"][1].update(shape=[4])),
    "'t1' is no input, and nothing gives it a value": damaged(lambda graph, _: graph["tensors"][1].update(buffer=0)),
    "'t0' has a value already": damaged(lambda graph, _: graph["operators"][0].update(outputs=[0])),
    "the model has no graph": damaged(lambda _, model: model.update(subgraphs=[])),
    "has 2 scales for axis 0": bytes(lite("DEQUANTIZE", const(coded(np.int8([1, 2, 3]), [1, 2]))).file),
    "a zero point that is out of range": bytes(lite("DEQUANTIZE", coded(np.int8([1]), 1, 200)).file),
    "do not fit their shape": bytes(lite("DENSIFY", spec(cases.sparse_weights(), array=np.ones((2, 6), "f4"))).file),
    "does not hold the 2 strings": bytes(lite("RANK", spec(const(cases.texts(b"a", b"b")), data=bytes(20))).file),
    "no FlexBuffers map": bytes(lite("Mfcc", X, X, custom=b"\x07\x01\x02").file),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_damage_is_named(message):
    with pytest.raises(ModelError, match=message):
        graphlift.load(DAMAGED[message])


def test_limits():
    with pytest.raises(UnsupportedError, match="subgraph 0 calls itself"):
        graphlift.load(calling_itself())
    with pytest.raises(LimitError, match="nodes after inlining"):
        graphlift.load(doubling(30))
    with pytest.raises(LimitError, match="levels of nested subgraphs"):
        graphlift.load(doubling(40))
    with pytest.raises(LimitError, match="bytes in one tensor"):
        graphlift.load(bytes(lite("NEG", Spec(fields={"is_variable": True, "shape": [2**30, 2**20]})).file))


def test_offsets_that_lead_to_the_same_bytes_again_and_again_are_refused():
    import flatbuffers

    builder = flatbuffers.Builder()

    def table(slot=None, inner=None):
        if inner is not None:
            builder.StartVector(4, 1000, 4)
            for _ in range(1000):
                builder.PrependUOffsetTRelative(inner)
            inner = builder.EndVector()
        builder.StartObject(3)
        if inner is not None:
            builder.PrependUOffsetTRelativeSlot(slot, inner, 0)
        return builder.EndObject()

    builder.Finish(table(2, table(0, table())), b"TFL3")
    with pytest.raises(ModelError, match="its parts add up to more than its size"):
        flatbuffer.decode(memoryview(builder.Output()))
