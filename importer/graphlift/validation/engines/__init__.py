"""What runs a model for a comparison."""
