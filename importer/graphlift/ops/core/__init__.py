"""How an op is declared, checked and computed."""
