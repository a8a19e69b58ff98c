"""What a validation found, as data, text and a page."""
