"""Nodes, layouts and dtypes: what a lazy array is made of."""
