"""The names of each VHLO op's attributes. From bytecode version 5 on, a file holds only their values, in this order."""

_CONVOLUTION = (
    "batch_group_count feature_group_count input_batch_dimension input_feature_dimension input_spatial_dimensions "
    "kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions lhs_dilation "
    "output_batch_dimension output_feature_dimension output_spatial_dimensions precision_config rhs_dilation "
    "window_reversal window_strides"
)
_CUSTOM_CALL = (
    "api_version backend_config call_target_name called_computations has_side_effect operand_layouts "
    "output_operand_aliases result_layouts"
)
_DOT = (
    "lhs_batching_dimensions lhs_contracting_dimensions precision_config rhs_batching_dimensions "
    "rhs_contracting_dimensions"
)
# How an accelerator may round a product.
DOT_ALGORITHM = (
    "accumulation_type allow_imprecise_accumulation lhs_component_count lhs_precision_type num_primitive_operations "
    "rhs_component_count rhs_precision_type"
)
_GATHER = "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims start_index_map"
_GATHER_BATCHES = "operand_batching_dims start_indices_batching_dims"
_SCATTER = (
    "index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims unique_indices "
    "update_window_dims"
)
_APPROXIMATED = "cbrt cosine exponential exponential_minus_one log log_plus_one logistic rsqrt sine sqrt tan tanh"

_NAMES = {
    **{f"{op}_v2": "result_accuracy" for op in _APPROXIMATED.split()},
    "batch_norm_grad_v1": "epsilon feature_index",
    "batch_norm_inference_v1": "epsilon feature_index",
    "batch_norm_training_v1": "epsilon feature_index",
    "broadcast_in_dim_v1": "broadcast_dimensions",
    "broadcast_v1": "broadcast_sizes",
    "call_v1": "callee",
    "cholesky_v1": "lower",
    "compare_v1": "compare_type comparison_direction",
    "composite_v1": "composite_attributes decomposition name version",
    "composite_v2": "composite_attributes decomposition name version",
    "concatenate_v1": "dimension",
    "constant_v1": "value",
    "convolution_v1": f"{_CONVOLUTION} padding",
    "custom_call_v1": _CUSTOM_CALL,
    "custom_call_v2": f"{_CUSTOM_CALL} result_tilings",
    "dot_general_v1": _DOT,
    "dot_general_v2": f"{_DOT} {DOT_ALGORITHM}",
    "dot_v1": "precision_config",
    "dynamic_broadcast_in_dim_v1": "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions",
    "dynamic_conv_v1": f"{_CONVOLUTION} padding",
    "dynamic_conv_v2": _CONVOLUTION,
    "dynamic_gather_v1": _GATHER,
    "dynamic_gather_v2": f"{_GATHER} {_GATHER_BATCHES}",
    "dynamic_iota_v1": "iota_dimension",
    "dynamic_slice_v1": "slice_sizes",
    "fft_v1": "fft_length fft_type",
    "func_v1": "arg_attrs function_type res_attrs sym_name sym_visibility",
    "gather_v1": f"{_GATHER} slice_sizes",
    "gather_v2": f"{_GATHER} {_GATHER_BATCHES} slice_sizes",
    "get_dimension_size_v1": "dimension",
    "get_tuple_element_v1": "index",
    "iota_v1": "iota_dimension",
    "map_v1": "dimensions",
    "pad_v1": "edge_padding_high edge_padding_low interior_padding",
    "reduce_precision_v1": "exponent_bits mantissa_bits",
    "reduce_v1": "dimensions",
    "reduce_window_v1": "base_dilations padding window_dilations window_dimensions window_strides",
    "reverse_v1": "dimensions",
    "rng_bit_generator_v1": "rng_algorithm",
    "scatter_v1": _SCATTER,
    "scatter_v2": f"{_SCATTER} input_batching_dims scatter_indices_batching_dims",
    "select_and_scatter_v1": "padding window_dimensions window_strides",
    "slice_v1": "limit_indices start_indices strides",
    "sort_v1": "dimension is_stable",
    "transpose_v1": "permutation",
    "triangular_solve_v1": "left_side lower transpose_a unit_diagonal",
}
PROPERTIES = {op: sorted(names.split()) for op, names in _NAMES.items()}
