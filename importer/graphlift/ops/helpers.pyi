"""What rows use beside the public ops, by the family that defines it."""

from graphlift.ops.array.creation import (
    arange_by_counting as arange_by_counting,
    count_to as count_to,
    full_like as full_like,
    positions as positions,
    zeros_like as zeros_like,
)
from graphlift.ops.array.diagonals import eye as eye
from graphlift.ops.array.indexing import (
    as_rows as as_rows,
    divided_at as divided_at,
    flat_positions as flat_positions,
    merge_leading as merge_leading,
    strides_of as strides_of,
    unwrapped as unwrapped,
    with_batch_coordinates as with_batch_coordinates,
)
from graphlift.ops.array.ragged import (
    lengths_of as lengths_of,
    rows_and_columns as rows_and_columns,
    splits_of as splits_of,
)
from graphlift.ops.array.searching import as_matrix as as_matrix
from graphlift.ops.array.shapes import (
    flat as flat,
    move_axis as move_axis,
    plain_target as plain_target,
    rank_of as rank_of,
    scalar as scalar,
    static_axes as static_axes,
    vector as vector,
    with_rank as with_rank,
)
from graphlift.ops.array.slicing import (
    END as END,
    crop as crop,
    may_start_before as may_start_before,
    pad_by_gathering as pad_by_gathering,
    reverse as reverse,
    sliced_lengths as sliced_lengths,
    spread as spread,
)
from graphlift.ops.array.sparse import (
    ascending as ascending,
    coordinates_of as coordinates_of,
    count_each as count_each,
    offsets_of as offsets_of,
    ranked_shape as ranked_shape,
    sparse_types as sparse_types,
    tally as tally,
    to_dense as to_dense,
)
from graphlift.ops.classical.trees import (
    ABOVE as ABOVE,
    BELOW as BELOW,
    EQUAL as EQUAL,
    MISSING as MISSING,
    levels as levels,
)
from graphlift.ops.control.control_flow import COND as COND, WHILE as WHILE, in_loop as in_loop, nested as nested
from graphlift.ops.control.fed_axes import along_any_axis as along_any_axis
from graphlift.ops.control.guards import provided as provided
from graphlift.ops.control.list_tensors import split_by_slicing as split_by_slicing, with_entry as with_entry
from graphlift.ops.control.lists import (
    empty_list as empty_list,
    holes_like as holes_like,
    repeat as repeat,
    tabulate as tabulate,
)
from graphlift.ops.control.optionals import sum_of as sum_of, zero_of as zero_of
from graphlift.ops.core.definition import Op as Op, Values as Values, check as check
from graphlift.ops.image.boxes import select_greedily as select_greedily
from graphlift.ops.image.filters import round_half_up as round_half_up
from graphlift.ops.image.resizing import ONNX_COORDINATES as ONNX_COORDINATES, picks_alike as picks_alike
from graphlift.ops.image.sampling import dims_like as dims_like
from graphlift.ops.image.stepped_resizing import as_images as as_images, stepped_flags as stepped_flags
from graphlift.ops.linalg.contractions import (
    REST as REST,
    labelled_axes as labelled_axes,
    parse as parse,
    spell as spell,
)
from graphlift.ops.linalg.factorizations import cholesky_gradient as cholesky_gradient, eig as eig
from graphlift.ops.linalg.matrices import diagonal_of as diagonal_of, on_diagonal as on_diagonal
from graphlift.ops.linalg.products import adjoint as adjoint, transposed as transposed
from graphlift.ops.math.conversions import POWERS_OF_TWO as POWERS_OF_TWO, bit_width as bit_width
from graphlift.ops.math.elementwise import truncate as truncate, widened as widened
from graphlift.ops.math.philox import UINT64 as UINT64
from graphlift.ops.math.randomness import Seed as Seed, seeded_stream as seeded_stream, whole_seed as whole_seed
from graphlift.ops.math.reductions import has_terms as has_terms, size as size
from graphlift.ops.math.special import erfc_of_positive as erfc_of_positive, polynomial as polynomial
from graphlift.ops.nn.activations import SELU_ALPHA as SELU_ALPHA, SELU_GAMMA as SELU_GAMMA
from graphlift.ops.nn.attention_heads import (
    masked as masked,
    merge_heads as merge_heads,
    query_positions as query_positions,
    split_heads as split_heads,
    stages as stages,
)
from graphlift.ops.nn.cells import ACTIVATIONS as ACTIVATIONS, Activation as Activation, lstm_step as lstm_step
from graphlift.ops.nn.convolution import (
    add_bias as add_bias,
    conv_cropped as conv_cropped,
    conv_input_grad as conv_input_grad,
    cropped as cropped,
    filters_to_layout as filters_to_layout,
    relaid as relaid,
    transposed_length as transposed_length,
    window_of as window_of,
)
from graphlift.ops.nn.image_form import (
    by_groups as by_groups,
    in_plain_form as in_plain_form,
    padding_name as padding_name,
    with_a_row_axis as with_a_row_axis,
)
from graphlift.ops.nn.morphology import dilate_gradients as dilate_gradients
from graphlift.ops.nn.normalization import (
    axes_from as axes_from,
    batch_axes as batch_axes,
    batch_moments as batch_moments,
    channel_sums as channel_sums,
    moments as moments,
    per_channel as per_channel,
)
from graphlift.ops.nn.pooling import (
    from_maxima as from_maxima,
    spread_means as spread_means,
    tap_counts as tap_counts,
    to_maxima as to_maxima,
)
from graphlift.ops.nn.recurrent import (
    by_direction as by_direction,
    functions_of as functions_of,
    initial_state as initial_state,
    passes as passes,
    summed_bias as summed_bias,
)
from graphlift.ops.nn.recurrent_layers import recurrent_layer as recurrent_layer
from graphlift.ops.nn.sequence_loop import scan as scan
from graphlift.ops.nn.windows import (
    Ints as Ints,
    Padding as Padding,
    Pairs as Pairs,
    Window as Window,
    length_of as length_of,
    lowest as lowest,
    to_layout as to_layout,
)
from graphlift.ops.quantization.gguf_blocks import decoded_now as decoded_now
from graphlift.ops.quantization.integer_products import requantized as requantized
from graphlift.ops.quantization.linear import (
    UINT8 as UINT8,
    Codes as Codes,
    bit_exact as bit_exact,
    grid as grid,
    is_per_tensor as is_per_tensor,
    saturated as saturated,
    spread_parameter as spread_parameter,
)
from graphlift.ops.signal.spectra import (
    cosine_window as cosine_window,
    dft_length as dft_length,
    fit_axis as fit_axis,
    frame_length as frame_length,
    from_pairs as from_pairs,
    to_pairs as to_pairs,
)
from graphlift.ops.text.tables import last_positions as last_positions, lookup as lookup, position_in as position_in
from graphlift.ops.text.unicode import simple_case as simple_case
