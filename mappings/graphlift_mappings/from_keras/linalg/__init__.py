"""Matrix products, linear systems and factorisations."""
