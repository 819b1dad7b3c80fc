"""Folders and recordings become samples."""
