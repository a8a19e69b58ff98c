"""Raising a loop over a sequence to the recurrent layers that its arithmetic spells out."""
