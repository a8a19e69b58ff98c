"""Where feeds come from: the user's files, or a seed."""
