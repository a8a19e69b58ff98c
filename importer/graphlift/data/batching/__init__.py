"""Running a data set in batches of rows."""
