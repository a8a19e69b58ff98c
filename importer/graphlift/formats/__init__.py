"""Files to nodes and back. The only package that sees protobuf."""
