"""Decoding, resizing and sampling images, and bounding boxes."""
