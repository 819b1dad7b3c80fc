"""Adapters for robots. Each imports its framework only when it is used."""
