"""Scatters in which what goes to one place adds up."""
