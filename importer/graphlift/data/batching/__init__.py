"""Running a data set in batches. An item is one entry along the first axis of a feed."""
