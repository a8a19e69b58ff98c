"""Making, reshaping, slicing, indexing and sorting tensors."""
