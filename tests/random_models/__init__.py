"""Small random models, made of what the passes rewrite, and their check against the engines."""
