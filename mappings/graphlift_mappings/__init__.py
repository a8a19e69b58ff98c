"""The built-in mapping tables, which graphlift finds through its entry-point group."""
