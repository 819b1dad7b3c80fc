"""The fault run of docs/faults.md. Each trial takes its size and a seed, and returns a `Tally`."""
