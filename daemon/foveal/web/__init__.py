"""The web page: static files, and a thin bridge from their requests to a `Client`."""

from foveal.web.app import serve

__all__ = ["serve"]
