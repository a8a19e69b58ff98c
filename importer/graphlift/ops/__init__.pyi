"""The public ops. A family is imported when one of its ops is first used."""

from graphlift.ops.array.blocks import (
    batch_to_space as batch_to_space,
    depth_to_space as depth_to_space,
    space_to_batch as space_to_batch,
    space_to_depth as space_to_depth,
)
from graphlift.ops.array.creation import arange as arange, fill as fill, lin_space as lin_space, one_hot as one_hot
from graphlift.ops.array.diagonals import band as band
from graphlift.ops.array.indexing import (
    gather as gather,
    gather_elements as gather_elements,
    gather_nd as gather_nd,
    scatter_elements as scatter_elements,
    scatter_nd as scatter_nd,
)
from graphlift.ops.array.ragged import pack_ragged as pack_ragged, unpack_ragged as unpack_ragged
from graphlift.ops.array.searching import (
    compress as compress,
    nonzero as nonzero,
    searchsorted as searchsorted,
    unique as unique,
)
from graphlift.ops.array.shapes import (
    broadcast as broadcast,
    concat as concat,
    ensure_shape as ensure_shape,
    expand_dims as expand_dims,
    reshape as reshape,
    shape as shape,
    split as split,
    squeeze as squeeze,
    stack as stack,
    transpose as transpose,
    unstack as unstack,
)
from graphlift.ops.array.slicing import (
    pad as pad,
    reverse_sequence as reverse_sequence,
    slice_at as slice_at,
    strided_slice as strided_slice,
    tile as tile,
)
from graphlift.ops.array.sorting import argmax as argmax, argmin as argmin, top_k as top_k
from graphlift.ops.array.sparse import set_operation as set_operation
from graphlift.ops.classical.maps import map_values as map_values, zip_map as zip_map
from graphlift.ops.classical.trees import tree_ensemble as tree_ensemble
from graphlift.ops.control.control_flow import (
    assertion as assertion,
    cond as cond,
    fail as fail,
    while_loop as while_loop,
)
from graphlift.ops.control.guards import guard as guard
from graphlift.ops.control.list_tensors import (
    list_concat as list_concat,
    list_gather as list_gather,
    list_scatter as list_scatter,
    list_split as list_split,
    list_stack as list_stack,
    list_unstack as list_unstack,
)
from graphlift.ops.control.lists import (
    list_add as list_add,
    list_element_shape as list_element_shape,
    list_erase as list_erase,
    list_get as list_get,
    list_insert as list_insert,
    list_length as list_length,
    list_push as list_push,
    list_reserve as list_reserve,
    list_resize as list_resize,
    list_set as list_set,
)
from graphlift.ops.control.optionals import (
    optional_get as optional_get,
    optional_has as optional_has,
    optional_none as optional_none,
    optional_of as optional_of,
)
from graphlift.ops.core.definition import constant as constant
from graphlift.ops.image.boxes import (
    combined_non_max_suppression as combined_non_max_suppression,
    draw_bounding_boxes as draw_bounding_boxes,
    non_max_suppression as non_max_suppression,
    soft_non_max_suppression as soft_non_max_suppression,
)
from graphlift.ops.image.colour import (
    adjust_hue as adjust_hue,
    adjust_saturation as adjust_saturation,
    hsv_to_rgb as hsv_to_rgb,
    rgb_to_hsv as rgb_to_hsv,
)
from graphlift.ops.image.decoding import (
    decode_image as decode_image,
    decode_image_bytes as decode_image_bytes,
    decode_wav as decode_wav,
)
from graphlift.ops.image.resizing import resize as resize
from graphlift.ops.image.sampling import (
    affine_grid as affine_grid,
    crop_and_resize as crop_and_resize,
    grid_sample as grid_sample,
    max_roi_pool as max_roi_pool,
    roi_align as roi_align,
)
from graphlift.ops.linalg.contractions import einsum as einsum
from graphlift.ops.linalg.factorizations import (
    cholesky as cholesky,
    eigh as eigh,
    lu as lu,
    qr as qr,
    singular_values as singular_values,
    svd as svd,
)
from graphlift.ops.linalg.matrices import (
    determinant as determinant,
    inverse as inverse,
    log_determinant as log_determinant,
    solve as solve,
    triangular_solve as triangular_solve,
)
from graphlift.ops.linalg.products import gemm as gemm, matmul as matmul
from graphlift.ops.math.complex_numbers import angle as angle, imag as imag, make_complex as make_complex, real as real
from graphlift.ops.math.conversions import bitcast as bitcast, to_float8 as to_float8
from graphlift.ops.math.elementwise import (
    absolute as absolute,
    add as add,
    bitwise_and as bitwise_and,
    bitwise_or as bitwise_or,
    bitwise_xor as bitwise_xor,
    cast as cast,
    ceil as ceil,
    clip as clip,
    conj as conj,
    cos as cos,
    divide as divide,
    divide_no_nan as divide_no_nan,
    equal as equal,
    exp as exp,
    expm1 as expm1,
    floor as floor,
    floor_divide as floor_divide,
    floor_mod as floor_mod,
    invert as invert,
    is_inf as is_inf,
    is_nan as is_nan,
    less as less,
    less_equal as less_equal,
    log as log,
    log1p as log1p,
    maximum as maximum,
    minimum as minimum,
    multiply as multiply,
    negative as negative,
    power as power,
    rint as rint,
    rsqrt as rsqrt,
    shift_left as shift_left,
    shift_right as shift_right,
    sign as sign,
    sin as sin,
    sqrt as sqrt,
    stop_gradient as stop_gradient,
    subtract as subtract,
    tanh as tanh,
    truncate_mod as truncate_mod,
    where as where,
)
from graphlift.ops.math.randomness import (
    dropout as dropout,
    multinomial as multinomial,
    random as random,
    random_key as random_key,
    shuffle as shuffle,
)
from graphlift.ops.math.reductions import (
    reduce_log_sum_exp as reduce_log_sum_exp,
    reduce_max as reduce_max,
    reduce_mean as reduce_mean,
    reduce_mean_or_zero as reduce_mean_or_zero,
    reduce_min as reduce_min,
    reduce_norm as reduce_norm,
    reduce_prod as reduce_prod,
    reduce_sum as reduce_sum,
)
from graphlift.ops.math.scans import cum_log_sum_exp as cum_log_sum_exp, cumprod as cumprod, cumsum as cumsum
from graphlift.ops.math.segments import segment_reduce as segment_reduce
from graphlift.ops.math.special import (
    bessel_i0e as bessel_i0e,
    bessel_i1e as bessel_i1e,
    betainc as betainc,
    digamma as digamma,
    erf as erf,
    erfc as erfc,
    erfinv as erfinv,
    igamma as igamma,
    igammac as igammac,
    lgamma as lgamma,
    ndtri as ndtri,
    polygamma as polygamma,
    zeta as zeta,
)
from graphlift.ops.math.trigonometry import (
    acos as acos,
    acosh as acosh,
    asin as asin,
    asinh as asinh,
    atan as atan,
    atan2 as atan2,
    atanh as atanh,
    cosh as cosh,
    sinh as sinh,
    tan as tan,
)
from graphlift.ops.nn.activations import (
    elu as elu,
    gelu as gelu,
    hard_sigmoid as hard_sigmoid,
    hard_swish as hard_swish,
    leaky_relu as leaky_relu,
    log_softmax as log_softmax,
    mish as mish,
    prelu as prelu,
    relu as relu,
    relu6 as relu6,
    selu as selu,
    sigmoid as sigmoid,
    softmax as softmax,
    softplus as softplus,
    softsign as softsign,
)
from graphlift.ops.nn.attention_heads import attention as attention, rotary_embedding as rotary_embedding
from graphlift.ops.nn.beams import ctc_beam_search as ctc_beam_search
from graphlift.ops.nn.biases import bias as bias, bias_add as bias_add, bias_add_grad as bias_add_grad
from graphlift.ops.nn.columns import sum_columns as sum_columns
from graphlift.ops.nn.convolution import (
    conv as conv,
    conv_filter_grad as conv_filter_grad,
    conv_transpose as conv_transpose,
)
from graphlift.ops.nn.deformation import deform_conv as deform_conv
from graphlift.ops.nn.morphology import dilate as dilate
from graphlift.ops.nn.normalization import (
    batch_norm as batch_norm,
    group_norm as group_norm,
    instance_norm as instance_norm,
    layer_norm as layer_norm,
    local_response_norm as local_response_norm,
    lp_normalize as lp_normalize,
    mean_variance_norm as mean_variance_norm,
    rms_norm as rms_norm,
)
from graphlift.ops.nn.pooling import (
    argmax_pool as argmax_pool,
    average_pool as average_pool,
    lp_pool as lp_pool,
    max_pool as max_pool,
    sum_pool as sum_pool,
)
from graphlift.ops.nn.recurrent import gru as gru, lstm as lstm, rnn as rnn
from graphlift.ops.nn.windows import extract_patches as extract_patches, sum_patches as sum_patches
from graphlift.ops.quantization.gguf_blocks import dequantize_gguf as dequantize_gguf
from graphlift.ops.quantization.integer_products import (
    integer_conv as integer_conv,
    integer_matmul as integer_matmul,
    quantized_conv as quantized_conv,
    quantized_matmul as quantized_matmul,
)
from graphlift.ops.quantization.linear import (
    dequantize as dequantize,
    dynamic_quantize as dynamic_quantize,
    fake_quantize as fake_quantize,
    quantize as quantize,
    straight_through as straight_through,
)
from graphlift.ops.signal.spectra import audio_spectrogram as audio_spectrogram, dft as dft, mfcc as mfcc, stft as stft
from graphlift.ops.text.numerals import (
    format_number as format_number,
    parse_number as parse_number,
    to_string as to_string,
)
from graphlift.ops.text.patterns import regex_match as regex_match, regex_replace as regex_replace, tokenize as tokenize
from graphlift.ops.text.serialized_examples import parse_examples as parse_examples
from graphlift.ops.text.splitting import (
    split_at_bytes as split_at_bytes,
    split_at_string as split_at_string,
    split_padded as split_padded,
)
from graphlift.ops.text.strings import (
    decode_base64 as decode_base64,
    decode_raw as decode_raw,
    encode_base64 as encode_base64,
    hash_bucket as hash_bucket,
    hash_features as hash_features,
    murmur_bucket as murmur_bucket,
    ngrams as ngrams,
    reduce_join as reduce_join,
    string_length as string_length,
    strip as strip,
    substring as substring,
)
from graphlift.ops.text.tables import find_keys as find_keys
from graphlift.ops.text.unicode import (
    change_case as change_case,
    code_points as code_points,
    from_code_points as from_code_points,
)
