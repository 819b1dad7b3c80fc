"""What is on disk. docs/operation.md lists the files."""
