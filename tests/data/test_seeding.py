import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.data.feeds.made_up import seeded_samples
from graphlift.errors import InputError


def feeds_for(function, seed=0, **inputs):
    return [sample.feeds for sample in seeded_samples(graphlift.build(function, inputs), seed)]


def test_indices_cover_their_table_and_stay_within_it():
    table = np.ones((30, 2), "f4")
    first, _ = feeds_for(lambda ids: ops.gather(table, ids.astype("int64")), ids=("int32", [1, 1000]))
    assert set(first["ids"].flat) == set(range(30))


def test_open_dimensions_get_two_sizes_and_the_seed_fixes_the_numbers():
    first, second = feeds_for(ops.relu, x=("float32", [None, None, 3]))
    assert (first["x"].shape, second["x"].shape) == ((1, 16, 3), (2, 32, 3))
    assert np.array_equal(feeds_for(ops.relu, x=("float32", [None, None, 3]))[0]["x"], first["x"])
    assert not np.array_equal(feeds_for(ops.relu, 1, x=("float32", [None, None, 3]))[0]["x"], first["x"])


def test_masks_flags_and_keep_prob():
    inputs = {"mask": ("int64", [1, 8]), "flag": ("bool", []), "keep_prob": ("float32", None)}
    first, second = feeds_for(lambda *values: values, **inputs)
    assert (first["mask"].tolist(), second["mask"].tolist()) == ([[1] * 8], [[1] * 6 + [0] * 2])
    assert (first["flag"].item(), second["flag"].item(), first["keep_prob"].tolist()) == (False, True, 1.0)


def test_sizes_come_from_the_weights_and_reshapes_that_an_input_meets():
    assert feeds_for(lambda x: x @ np.ones((77, 2), "f4"), x=("float32", None))[0]["x"].shape == (1, 77)
    assert feeds_for(lambda x: ops.reshape(x, [-1, 7, 9]), x=("float32", None))[0]["x"].shape == (1, 63)


def test_ranges_suit_pixels_and_logarithms():
    assert feeds_for(lambda x: x / 255.0, x=("float32", [100]))[0]["x"].max() > 200
    assert feeds_for(ops.log, x=("float32", [100]))[0]["x"].min() > 0


def test_inputs_that_blow_the_results_up_give_way_to_milder_ones():
    assert feeds_for(lambda x: ops.exp(x / 255.0 * 50), x=("float32", [100]))[0]["x"].max() < 1


def test_a_range_that_the_model_asserts_is_found():
    first, _ = feeds_for(lambda x: [ops.assertion(x < 0), x][1], x=("float32", [50]))
    assert first["x"].max() < 0


def test_where_nothing_fits_the_message_asks_for_data():
    with pytest.raises(InputError, match="give --data"):
        feeds_for(lambda x: [ops.assertion(x > 1000), x][1], x=("float32", []))


def test_a_decoders_mask_covers_its_cache_when_that_is_used():
    def decode(new, past, attention_mask, use_cache):
        return ops.cond(use_cache, lambda: ops.concat(past, new, axis=1), lambda: new)[0] * attention_mask

    steps = ("float32", [None, None])
    samples = feeds_for(decode, new=steps, past=steps, attention_mask=steps, use_cache=("bool", [1]))
    assert [(x["use_cache"].item(), x["attention_mask"].shape) for x in samples] == [(False, (1, 16)), (True, (2, 64))]


def test_data_is_long_enough_for_its_windows():
    first, _ = feeds_for(lambda x: ops.max_pool(x, size=(40,), strides=(40,)), x=("float32", [1, 1, None]))
    assert first["x"].shape == (1, 1, 64)


def test_decoders_get_files_that_they_can_read():
    def decode(image, sound, examples):
        features = ops.parse_examples(
            examples, np.float32([]), dense=[("a", [40])], sparse=[("b", "int64"), ("c", "string")]
        )
        return ops.decode_image(image), ops.decode_wav(sound)[0], features[0], features[2], features[5]

    graph = graphlift.build(decode, {"image": ("string", []), "sound": ("string", []), "examples": ("string", [3])})
    results = graph.run(seeded_samples(graph)[0].feeds).values()
    assert [result.shape for result in results] == [(64, 64, 3), (16000, 1), (3, 40), (6,), (6,)]


def test_a_model_that_needs_two_rows_gets_a_small_batch_of_them():
    first, _ = feeds_for(lambda x: x[1], x=("float32", [None, None]))
    assert first["x"].shape == (2, 16)
