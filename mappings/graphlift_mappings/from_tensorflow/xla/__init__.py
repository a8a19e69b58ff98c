"""What jax2tf writes: a whole StableHLO module or, before that, one `Xla…` op for each of its ops."""
