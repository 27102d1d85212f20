"""`plan`: how often to refresh a model, and with how many labels, from a replay of history."""
