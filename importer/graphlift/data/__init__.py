"""Where feeds come from, how they are worked through in batches, and where the results go."""
