"""Strings, lookups and serialised examples."""

import numpy as np

from graphlift import ops
from graphlift.ops.text.tables import position_in
from tests.catalogue.case import built, const, floats, ints, onnx, tf, tf_graph


def text(*items):
    return np.array(items, object)


def scalar(item):
    return np.array(item, object)


def constant(*items):
    return const(text(*items))


WORDS = text("Hello, World", "", "  naïve\tcafé  au lait ", "a,b,,c,", "ÉCOLE Straße ΟΔΟΣ")
GRID = text(["a", "bb", "ccc"], ["", "é", "f g"])
NOTHING = text()
# Every length at which the hashes change method, and a few blocks more.
LENGTHS = text(*(bytes((7 * i + n) % 256 for i in range(n)) for n in (*range(70), 127, 128, 129, 200, 300)))
SPLITS = np.array([0, 3, 3, 4, 6])


def examples(tf):
    """Three serialised examples, as a constant that only running can see."""
    feature, lists = tf.train.Feature, tf.train

    def example(**features):
        return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()

    def numbers(*values):
        if isinstance(values[0], float):
            return feature(float_list=lists.FloatList(value=values))
        return feature(int64_list=lists.Int64List(value=values))

    words = feature(bytes_list=lists.BytesList(value=[b"x", b"", b"\xff"]))
    return [
        example(age=numbers(1.5, 2.5), ids=numbers(3, -4, 2**40), words=words),
        example(age=numbers(0.5, -1.0), ids=numbers(7), other=numbers(1)),
        example(age=numbers(3.0, 4.0), words=feature()),
    ]


def parsing(function, name, pick=(0, 1, 2)):
    def build(tf, picked):
        parsed = function(tf, tf.gather(examples(tf), picked))
        return tf.nest.flatten(parsed, expand_composites=True)

    return tf_graph(build, np.array(pick), name=name).refused("onnx")


def features(tf):
    return {
        "age": tf.io.FixedLenFeature([2], tf.float32),
        "missing": tf.io.FixedLenFeature([], tf.string, "none"),
        "ids": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True, default_value=-1),
        "words": tf.io.VarLenFeature(tf.string),
        "other": tf.io.RaggedFeature(tf.int64),
    }


def looked_up_in_a_loop(tf, keys):
    table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.float32)
    with tf.control_dependencies(
        [tf.raw_ops.LookupTableImportV2(table_handle=table, keys=["a", "b"], values=[1.0, 2.0])]
    ):
        return tf.map_fn(
            lambda key: tf.raw_ops.LookupTableFindV2(table_handle=table, keys=key, default_value=-1.0),
            tf.identity(keys),
            fn_output_signature=tf.float32,
        )


def tf_idf(x, **attributes):
    pool = {"pool_int64s": [2, 3, 5, 4, 5, 6, 7, 8, 6, 7, 5, 6, 7], "ngram_counts": [0, 4, 10]}
    pool = {"pool_strings": list("abcabbc"), "ngram_counts": [0, 3]} if x.dtype == object else pool
    indexes = [4, 3, 2, 1, 0] if x.dtype == object else list(range(8))
    defaults = {"min_gram_length": 1, "max_gram_length": len(pool["ngram_counts"]), "max_skip_count": 0, "mode": "TF"}
    return onnx("TfIdfVectorizer", x, ngram_indexes=indexes, **pool, **defaults | attributes)


def tokenizer(x, **attributes):
    options = {"mark": 0, "mincharnum": 1, "pad_value": "#", **attributes}
    return onnx("Tokenizer", x, domain="com.microsoft", **options).refused("onnx", "tf")


def grams(**attributes):
    defaults = {"separator": "|", "left_pad": "<", "right_pad": ">", "preserve_short_sequences": False}
    return tf("StringNGrams", data=text(*"abcdef"), data_splits=SPLITS, **defaults | attributes)


TOKENS = np.array([[1, 1, 3, 3, 3, 7], [8, 6, 7, 5, 6, 7]], "int32")

CASES = [
    tf("AsString", input=ints(2, 3, dtype="int64")),
    tf("AsString", input=np.array([True, False])),
    tf("AsString", input=ints(3), width=4, fill="0").refused("onnx"),
    tf("AsString", input=np.array([1.5, -1e10, np.nan, -np.nan, np.inf], "f4"), width=7, fill="0").refused("onnx"),
    tf("AsString", input=floats(3, dtype="f8"), precision=2, scientific=True, width=12).refused("onnx"),
    tf("AsString", input=floats(3, dtype="f2"), shortest=True).refused("onnx"),
    tf("StringToNumber", string_tensor=text("1.5", " -2e3", "inf", ".5")),
    tf("StringToNumber", string_tensor=text("9007199254740993", "-7"), out_type="int64"),
    tf("StringToNumber", string_tensor=text("1.5"), out_type="int32").fails("cannot read"),
    tf("StringToNumber", string_tensor=text("3000000000"), out_type="int32").fails("cannot read"),
    built(lambda x: ops.parse_number(x, dtype="int64", truncate=True), text("-2.7", "1e3", "9007199254740993")).expect(
        np.array([-2, 1000, 9007199254740993])
    ),
    built(ops.to_string, np.array([0.25, np.nan, -np.inf], "f4")).expect(text("0.25", "NaN", "-INF")),
    tf("DecodeRaw", bytes=text(b"\1\2\3\4", b"\5\6\7\xff"), out_type="int16", little_endian=False).refused("onnx"),
    tf("DecodeRaw", bytes=text(b"\1\2", b"\3"), out_type="uint8").fails("equally long"),
    tf("StringJoin", inputs=[WORDS, scalar("!"), WORDS], separator="--"),
    tf("ReduceJoin", inputs=GRID, reduction_indices=const([1], "int32"), separator=", "),
    tf("ReduceJoin", inputs=GRID, reduction_indices=const([0, -1], "int32"), separator="-", keep_dims=True),
    tf("ReduceJoin", inputs=GRID[:, :0], reduction_indices=const(1, "int32")),
    tf(
        "UnsortedSegmentJoin", inputs=WORDS, segment_ids=np.array([2, 0, 2, 2, 0]), num_segments=const(4), separator="|"
    ),
    tf("UnsortedSegmentJoin", inputs=GRID, segment_ids=np.array([1, 1]), num_segments=np.int32(2), separator="|"),
    grams(ngram_widths=[1, 2], pad_width=0),
    grams(ngram_widths=[3], pad_width=-1),
    grams(ngram_widths=[5], pad_width=1, preserve_short_sequences=True),
    tf("StringSplit", input=WORDS, delimiter=const(scalar(", "))),
    tf("StringSplit", input=WORDS, delimiter=const(scalar(",")), skip_empty=False),
    tf("StringSplit", input=WORDS, delimiter=scalar("")).refused("onnx"),
    tf("StringSplitV2", input=WORDS, sep=const(scalar(""))),
    tf("StringSplitV2", input=WORDS, sep=const(scalar(",")), maxsplit=2),
    tf("StringSplitV2", input=text("a b ", " a  b c ", "a"), sep=const(scalar("")), maxsplit=2).refused("onnx"),
    tf("StringSplitV2", input=text("", ""), sep=const(scalar("<>"))),
    tf("StringSplitV2", input=NOTHING, sep=const(scalar(""))),
    tf("StringStrip", input=WORDS).refused("onnx"),
    tf("StringLength", input=WORDS).refused("onnx"),
    tf("StringLength", input=GRID, unit="UTF8_CHAR").refused("onnx"),
    tf("Substr", input=text("hello", "café"), pos=np.int32(-3), len=np.int32(2), unit="UTF8_CHAR").refused("onnx"),
    tf("Substr", input=text("hello", "ab"), pos=np.array([[1], [2]]), len=np.array([[-1], [9]])).refused("onnx"),
    tf("Substr", input=text("ab"), pos=np.int32(3), len=np.int32(1)).fails("out of range"),
    tf("StringLower", input=WORDS),
    tf("StringLower", input=WORDS, encoding="utf-8").refused("onnx"),
    tf("StringUpper", input=WORDS, encoding="utf-8").refused("onnx"),
    tf("StringUpper", input=NOTHING),
    tf("RegexFullMatch", input=GRID, pattern=const(scalar(r"\pL+"))),
    tf("StaticRegexFullMatch", input=WORDS, pattern=".*,.*"),
    tf("StaticRegexFullMatch", input=WORDS, pattern="(?<=a)b").fails("pattern"),
    tf("RegexReplace", input=WORDS, pattern=scalar(r"(\w)(,)?"), rewrite=scalar(r"\2<\1\\>")).refused("onnx"),
    tf("StaticRegexReplace", input=WORDS, pattern="l*", rewrite="-").refused("onnx"),
    tf("StaticRegexReplace", input=WORDS, pattern=r"^.|\b", rewrite=r"[\0]").refused("onnx"),
    tf("StaticRegexReplace", input=WORDS, pattern="[ ,]", rewrite="", replace_global=False).refused("onnx"),
    tf("StringToHashBucketFast", input=LENGTHS, num_buckets=2**62 + 1).refused("onnx"),
    tf("StringToHashBucketStrong", input=LENGTHS, num_buckets=2**62 + 1, key=[133, -7]).refused("onnx"),
    tf("UnicodeDecode", input=text("né😀", "", b"a\xe2\x82b\xff"), input_encoding="UTF-8").refused("onnx"),
    tf("UnicodeDecode", input=text(b"a\xe2\x82b"), input_encoding="UTF-8", errors="ignore").refused("onnx"),
    tf("UnicodeDecode", input=text(b"\xff"), input_encoding="UTF-8", errors="strict").fails("not UTF-8"),
    tf(
        "UnicodeEncode",
        input_values=np.array([110, 233, 128512, -1, 0xD800, 0xFFFF], "int32"),
        input_splits=SPLITS,
        output_encoding="UTF-8",
    ).refused("onnx"),
    parsing(lambda tf, x: tf.io.parse_example(x, features(tf)), "ParseExampleV2"),
    parsing(lambda tf, x: tf.io.parse_single_example(x, features(tf)), "ParseExampleV2-scalar", pick=1).static(),
    parsing(lambda tf, x: tf.io.parse_example(x, {"ids": tf.io.FixedLenFeature([3], tf.int64)}), "size").fails("fit"),
    parsing(lambda tf, x: tf.io.parse_example(x, {"no": tf.io.FixedLenFeature([], tf.int64)}), "no").fails("required"),
    parsing(lambda tf, x: tf.io.parse_example(x, {"age": tf.io.VarLenFeature(tf.int64)}), "type").fails("int64"),
    parsing(lambda tf, x: tf.io.parse_example(x + "\n", features(tf)), "damaged").fails("not a serialised Example"),
    parsing(
        lambda tf, x: tf.raw_ops.ParseExample(
            serialized=x,
            names=[],
            sparse_keys=["ids"],
            dense_keys=["age"],
            dense_defaults=[tf.zeros([0])],
            sparse_types=[tf.int64],
            dense_shapes=[[1, 2]],
        ),
        "ParseExample",
    ),
    parsing(
        lambda tf, x: tf.raw_ops.ParseSingleExample(
            serialized=x[0],
            dense_defaults=[tf.constant(9, tf.int64)],
            num_sparse=1,
            sparse_keys=["words"],
            dense_keys=["other"],
            sparse_types=[tf.string],
            dense_shapes=[[]],
        ),
        "ParseSingleExample",
    ),
    built(position_in, GRID, text("é", "a", "é")).expect(np.array([[1, -1, -1], [-1, 2, -1]])),
    built(position_in, np.array([np.nan, -0.0, 2]), np.array([0, np.nan, 1])).expect(np.array([1, 0, -1])),
    built(lambda x: position_in(x, np.array([7, -1, 7], "int32")), np.int32(7)).expect(np.int64(2)),
    tf("GatherV2", params=GRID, indices=np.array([1, 1, 0]), axis=const(0)),
    tf_graph(looked_up_in_a_loop, text("b", "c", "a"), name="table-in-loop"),
    onnx("StringConcat", GRID, text("x", "", "é"), opset=20),
    onnx("RegexFullMatch", WORDS, pattern=r"[\w, ]*", opset=20),
    onnx("StringSplit", WORDS, delimiter=",", maxsplit=2, outputs=2, opset=20),
    onnx("StringSplit", text([" a  b c ", ""], ["d", "  "]), outputs=2, opset=20),
    onnx("StringSplit", text("a b  c ", "d "), maxsplit=1, outputs=2, opset=20),
    onnx("StringSplit", NOTHING, delimiter=",", outputs=2, opset=20),
    onnx("StringNormalizer", WORDS, case_change_action="UPPER", locale="C.UTF-8"),
    onnx(
        "StringNormalizer", constant(["The", "Été", "fin"]), case_change_action="LOWER", stopwords=["THE"], locale="C"
    ),
    onnx("StringNormalizer", text("a", "a"), stopwords=["a"], is_case_sensitive=1, locale="C"),
    tokenizer(WORDS, tokenexp="[a-zA-Z]+", mincharnum=2),
    tokenizer(GRID, separators=[" ", "b"]),
    tokenizer(text("né", ""), separators=[""]),
    tf_idf(TOKENS),
    tf_idf(TOKENS[1], min_gram_length=2, max_skip_count=2, mode="IDF"),
    tf_idf(TOKENS[:, :1], max_skip_count=1),
    tf_idf(text(*"abcabx"), mode="TFIDF", weights=[0.5, 1.5, 2.0, 3.0, 4.0], max_skip_count=1),
    tf(
        "StringToHashBucket",
        string_tensor=np.array(["", "abc", "8 bytes.", "more than sixteen bytes"], object),
        num_buckets=2**40,
    ).refused("onnx"),
    tf("EncodeBase64", input=np.array([b"", b"\xfb\xff", b"abcd"], object)).refused("onnx"),
    tf("EncodeBase64", input=np.array(b"a", object), pad=True).refused("onnx"),
    tf("DecodeBase64", input=np.array(["", "-_8", "-_8=", "YWJjZA=="], object)).refused("onnx"),
    tf("DecodeBase64", input=np.array(["+/8="], object)).fails("URL-safe"),
    tf(
        "StaticRegexReplace",
        input=np.array([["a, [b]! ", ""], ["..", " é-\\"]], object),
        pattern=r"[!,-\.\[\\\]]",
        rewrite="",
    ),
    tf("StaticRegexReplace", input=np.array(["<br /> a.<br /><br />", "b"], object), pattern="<br />", rewrite=" "),
    tf("StaticRegexReplace", input=np.array("a.b.c", object), pattern=r"\.", rewrite="..", replace_global=False),
    tf("StaticRegexReplace", input=np.array([], object), pattern="a", rewrite="b"),
    tf("ReduceJoin", inputs=np.empty((0, 3), object), reduction_indices=const([0, 1], "int32"), separator="-"),
]
