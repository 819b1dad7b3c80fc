"""Requests: their sockets, keys, limits and operations."""
