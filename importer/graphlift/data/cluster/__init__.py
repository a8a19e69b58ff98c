"""Running batches on a Dask cluster."""
