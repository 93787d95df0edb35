"""What the names in TensorFlow's op definitions stand for, where a type alone does not say."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Guess:
    """The ranks of a call's data and indices, and the dtype of the argument or type of the attribute."""

    rank: int
    index_rank: int
    dtype: str


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: list[int]
    low: float = 0.25
    high: float = 0.75


@dataclass(frozen=True)
class Given:
    """A name under [given] in the dialect."""

    name: str


# A row's function returns this when the row does not apply to the guess.
UNFIT = object()


def floats(*shape: int) -> Tensor:
    return Tensor("float32", list(shape))


def scalar(guess: Guess) -> Any:
    return Tensor(guess.dtype, []) if re.fullmatch(r"float\d+", guess.dtype) else UNFIT


def where(dtypes: str, value: Any) -> Any:
    return lambda guess: value if re.fullmatch(dtypes, guess.dtype) else UNFIT


def per_axis(item: Any, fewer: int = 0) -> Any:
    return lambda guess: [item] * max(guess.rank - fewer, 0)


def bound(value: float) -> Any:
    return lambda guess: int(value) if guess.dtype.startswith("int") else value


FLOAT, INT64 = {"dtype": "float32"}, {"dtype": "int64"}
DATASET = ".*Dataset.*|.*Iterator.*|GetElementAtIndex|Optional.*|MapDefun"
SPARSE = "(?!.*Segment|Resource).*Sparse.*|.*Set(Size|Operation)|EditDistance"
IMAGE = "Adjust.*|HSVToRGB|RGBToHSV|.*Resize.*|Draw.*|ImageSummary|ImageProj.*|ScaleAnd.*|ExtractGlimpse.*"

# Each row has patterns for the op and the argument, and then a value or a function of the guess. The first
# row that applies is used. Every axis has two elements, unless an op needs more.
CONVENTIONS: tuple[tuple[str, str, Any], ...] = (
    # Datasets, of float32 scalars.
    (DATASET, "output_types", [FLOAT]),
    (DATASET, "output_shapes", [[]]),
    (DATASET, ".*other_arg(ument)?s|captured_inputs", []),
    (".*(FlatMap|Interleave)Dataset.*", "f", Given("dataset_function")),
    (".*(Scan|Reduce)Dataset", "initial_state", [0.5]),
    ("ReduceDataset", "f", Given("sum_function")),
    (".*Dataset.*", "index|start", 0),
    (".*Dataset.*", "row_shape|batch_sizes", [2]),
    (".*Dataset.*", "padded_shapes", [[]]),
    (".*Dataset.*", "padding_values", [0.0]),
    (".*Dataset.*", "rate", 0.5),
    (".*Dataset.*", "drop_remainder|sloppy", False),
    (".*Dataset.*", "seed_generator", Given("seed_generator")),
    ("OptimizeDataset.*", "optimizations.*", []),
    ("OptionsDataset", "serialized_options", ""),
    ("(?!Sparse).*Dataset.*", ".*", where("int32|int64", 2)),
    ("Optional.*", "optional", Given("optional")),
    ("(?!Multi).*Iterator.*", "iterator|resource.*|handle", Given("iterator")),
    # Containers.
    ("TensorList.*", "input_(handle|a|b)", Given("tensor_list")),
    ("TensorList.*|EmptyTensorList", "element_shape", [2]),
    ("TensorList.*", "shape_type", INT64),
    ("TensorList(PushBack|SetItem)", "tensor|item", floats(2)),
    ("TensorList.*|TensorArray.*", "lengths|leading_dims", [1, 1]),
    ("TensorArray.*V3", "handle", Given("tensor_array")),
    ("TensorArray.*", "flow_in", 0.0),
    ("TensorArrayWrite.*", "index", 3),
    ("TensorArray(Scatter|Gather).*", "indices", [0]),
    ("TensorMap.*", "input_handle", Given("tensor_map")),
    ("TensorMap.*", "key", 1.0),
    (".*Table.*", "table_handle", Given("table")),
    (".*Table.*", "key_dtype|Tkeys", INT64),
    (".*Table.*", "keys", Tensor("int64", [2], 0, 9)),
    (".*Table.*", "values", floats(2)),
    (".*Table.*", "empty_key", -1),
    (".*Table.*", "deleted_key", -2),
    ("Queue.*", "handle", Given("queue")),
    ("QueueEnqueueV2", "components", [floats()]),
    ("QueueEnqueueManyV2", "components", [floats(2)]),
    ("Stack(Push|Pop|Close)V2", "handle", Given("stack")),
    ("Reader.*", "reader_handle", Given("reader")),
    ("MutexLock", "mutex", Given("mutex")),
    # Variables, of shape [2, 2].
    ("Resource.*Apply.*", "grad|delta", floats(2, 2)),
    ("Resource.*Apply.*", "lr_power", -0.5),
    ("Resource.*Apply.*", ".*", where("float32", floats())),
    (".*ScatterNd.*|TensorScatter.*", "indices", Tensor("int32", [2, 1], 0, 1)),
    ("ScatterNd", "shape", per_axis(2)),
    # Random numbers.
    ("Stateless.*", "seed", Tensor("int32", [2], 0, 9)),
    ("Stateless.*", "key", Given("random_key")),
    ("Stateless.*", "counter", Given("random_counter")),
    ("Stateful.*|Rng.*", "resource", Given("random_state")),
    ("State(less|ful).*|Rng.*", "alg|algorithm|delta", 1),
    ("State(less|ful).*|Random.*", "shape", per_axis(2)),
    (".*UniformInt.*", "minval", 0),
    (".*UniformInt.*", "maxval", 9),
    (".*Sampler|ComputeAccidentalHits", "true_classes", Tensor("int64", [2, 1], 0, 1)),
    (".*Sampler", "range_max|num_sampled", 2),
    (".*DistortedBoundingBox.*", "image_size", [4, 4, 3]),
    (".*DistortedBoundingBox.*|DrawBoundingBoxes.*", "(bounding_)?boxes", [[[0.0, 0.0, 1.0, 1.0]]] * 2),
    # Sparse matrices of shape [2, 2], with two elements.
    ("(CSR)?SparseMatrix.*", ".*", where("variant", Given("csr_matrix"))),
    ("SparseMatrixSparseCholesky", "permutation", [0, 1]),
    ("SparseConcat|SparseCross.*", "indices", [[[0, 0], [1, 1]]] * 2),
    ("SparseConcat", "values", [floats(2)] * 2),
    ("SparseConcat|SparseCross.*", "shapes", [[2, 2]] * 2),
    (".*SetOperation|SetSize", "set.?_values", [1, 2]),
    (".*SetOperation", "set[12]", [[1, 2], [2, 3]]),
    (".*SetOperation", "set_operation", "union"),
    (".*(Bincount|CountSparseOutput)", "values", [0, 1]),
    (".*(Bincount|CountSparseOutput)", "weights", floats(2)),
    (SPARSE, "(?!validate)(.*_)?indices", [[0, 0], [1, 1]]),
    (SPARSE, "(.*_)?values|backprop_val_grad", floats(2)),
    (SPARSE, "(.*_)?shape|size", lambda guess: [2, 2] if guess.index_rank else 2),
    (SPARSE, "(input_)?start", [0, 0]),
    (".*Segment.*", "indices|segment_ids", [0, 1]),
    (".*", "num_segments|(dense_)?output_dim0|nrows", 2),
    # Ragged tensors of two rows.
    (".*", "(data_|input_|row_)?splits", [0, 1, 2]),
    (".*", ".*nested_splits", [[0, 1, 2]]),
    ("Ragged.*", "value_rowids", [0, 1]),
    ("Unicode.*", "(input|output)_encoding", "UTF-8"),
    # Quantized tensors.
    (".*uantiz.*", "(.*_)?mins?(_.*)?", where("float32", 0.0)),
    (".*uantiz.*", "(.*_)?max(es)?(_.*)?", where("float32", 6.0)),
    (".*uantiz.*", "num_bits", 8),
    ("Uniform.*", ".*scales", 0.5),
    ("Uniform.*", ".*zero_points", 0),
    ("Uniform.*", ".*min_val", -127),
    ("Uniform.*", ".*max_val", 127),
    (
        "Quantized.*",
        "bias",
        lambda guess: floats(2) if guess.dtype == "float32" else Given(f"{guess.dtype}_rank1"),
    ),
    ("Quantized(Conv|Depthwise).*", "strides", [1, 1, 1, 1]),
    ("Quantized(Conv|Depthwise).*", "input", Given("quint8_rank4")),
    ("Requantiz.*|QuantizeDown.*", "input", Given("qint32_rank2")),
    ("Uniform.*", "padding", "VALID"),
    ("Quantized(Conv|Depthwise).*", "filter", Given("qint8_rank4")),
    ("QuantizedMatMulWith.*", "b", Given("qint8_rank2")),
    # Images and convolutions.
    (IMAGE, "images", floats(2, 2, 2, 3)),
    (".*Resize.*|ScaleAnd.*|ExtractGlimpse.*|ImageProj.*", "(crop_)?size|output_shape", [2, 2]),
    ("CropAndResize.*|NonMaxSuppression.*", "boxes", floats(2, 4)),
    ("CropAndResize.*", "image_size", [2, 2, 2, 2]),
    ("CombinedNonMaxSuppression", "boxes", floats(2, 2, 1, 4)),
    ("NonMaxSuppression.*", "scores", floats(2)),
    ("ScaleAnd.*", "scale|translation", floats(2)),
    ("ExtractGlimpse.*", "offsets", floats(2, 2)),
    ("ImageProj.*", "transforms", floats(1, 8)),
    ("ImageProj.*", "interpolation", "BILINEAR"),
    ("Draw.*", "colors", floats(2, 4)),
    ("EncodeJpeg.*", "images?", Tensor("uint8", [2, 2, 3], 0, 255)),
    ("Decode.*Jpeg|ExtractJpegShape|DecodeImage", "contents", Given("jpeg")),
    ("DecodeAndCropJpeg", "crop_window", [0, 0, 1, 1]),
    ("DecodePng", "contents", Given("png")),
    ("DecodeWav", "contents", Given("wav")),
    ("Decode(Base64|.*Raw)", "input|.*bytes", "abcd"),
    ("DecodePaddedRaw", "fixed_length", 4),
    ("ParseTensor", "serialized", Given("serialized_tensor")),
    (".*", "sample_rate|quality", bound(50.0)),
    (".*Pool.*V2", "ksize|strides", [1, 1, 1, 1]),
    ("Fractional.*", "pooling_ratio", [1.0, 1.5, 1.5, 1.0]),
    (".*", "orig_input_shape", per_axis(2)),
    ("Dilation2D.*", "filter", floats(1, 1, 2)),
    ("Fused.*Conv2D", "paddings", [[0, 0], [1, 1], [1, 1], [0, 0]]),
    ("FusedBatchNorm.*", "scale|offset|mean|variance|reserve_space_.", floats(2)),
    ("BiasAdd.*", "bias", floats(2)),
    ("SpaceToBatch.*|BatchToSpace.*|DepthToSpace", "input", floats(4, 2, 2, 4)),
    ("SpaceToBatch.*|BatchToSpace.*", "paddings|crops", [[0, 0], [0, 0]]),
    (".*", "block_shape", [2, 2]),
    # Recurrent cells, with two inputs and two units.
    ("BlockLSTM.*", "x|i|cs|f|o|ci|co|h|cs_grad|h_grad", floats(2, 2, 2)),
    (".*LSTM.*", "w", floats(4, 8)),
    (".*LSTM.*", "b", floats(8)),
    (".*LSTM.*|GRU.*", "wc[ifo]|b_c", floats(2)),
    ("GRU.*", "w_ru", floats(4, 4)),
    ("GRU.*", "w_c", floats(4, 2)),
    ("GRU.*", "b_ru", floats(4)),
    # Control flow, over one tensor.
    (".*If", "cond", True),
    (".*While", "cond", Given("false_function")),
    # Names that mean the same everywhere.
    (".*", "reduction_indices|reduction_axes", [0]),
    (".*", "perm", lambda guess: list(reversed(range(guess.rank)))),
    (".*Pad.*", "paddings", per_axis([0, 1])),
    ("I?RFFT(.D)?", "fft_length", per_axis(2, 1)),
    ("MatrixDiag.*", "num_rows|num_cols", -1),
    ("Matrix.*Diag.*", "k", 0),
    ("MatrixSetDiag.*", "diagonal", floats(2)),
    (".*StridedSlice.*", "strides|end", [1]),
    (".*StridedSlice.*", "begin", [0]),
    ("Slice", "begin|size", per_axis(1)),
    ("UnravelIndex", "dims", [2, 2]),
    ("AudioSpectrogram", "window_size", 2),
    ("Cross", "a|b", floats(2, 3)),
    ("Tridiagonal.*", "diagonals", floats(3, 2)),
    ("Tridiagonal.*", ".*diag", floats(1, 2)),
    ("Einsum", "equation", "ij,jk->ik"),
    ("Reshape", "shape", [-1]),
    ("Unpack", "num", 2),
    ("SplitV", "size_splits", [2]),
    ("Fingerprint", "method", "farmhash64"),
    ("StringSplit.*", "delimiter|sep", " "),
    ("HistogramFixedWidth", "value_range", [0.0, 1.0]),
    ("Unique.*", "axis", [0]),
    (".*", "dim|split_dim|concat_dim|index|branch_index", where("int.*", 0)),
    (".*", "tag", "a"),
    (
        ".*",
        "n|k|skip|size|nbins|num|num_.*|max_.*(size|elements).*|seq_len_max|global_step",
        where("int32|int64", 1),
    ),
    (".*", "l2_regularizer|.*_(threshold|sigma|factor|covered)|thresh", scalar),
    (".*", "(padding|default|fill|constant|min|max)_values?", scalar),
    ("Adjust.*", "delta|scale", scalar),
)


def convention(op: str, argument: str, guess: Guess, otherwise: Any) -> Any:
    for ops, arguments, value in CONVENTIONS:
        if re.fullmatch(arguments, argument) and re.fullmatch(ops, op):
            chosen = value(guess) if callable(value) else value
            if chosen is not UNFIT:
                return chosen
    return otherwise
