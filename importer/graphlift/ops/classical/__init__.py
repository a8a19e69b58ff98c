"""Trees, linear models and the other parts of classical machine learning."""
