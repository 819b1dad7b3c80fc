"""Linear algebra that recognition and navigation share."""

import numpy as np


def as_rows(vectors: np.ndarray) -> np.ndarray:
    """A copy in the one array type that the kernels are compiled for."""
    return np.array(vectors, np.float32, order="C")


def unit(vectors: np.ndarray) -> np.ndarray:
    """At length 1 along the last axis. Zero stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-20))


def principal_axes(centred: np.ndarray, most: int) -> np.ndarray:
    """Orthonormal rows (r, d), r <= most, along which `centred` (n, d) varies most."""
    centred = centred / (np.abs(centred).max() or 1)  # keeps the powers below within float32
    if len(centred) > most + 32:  # Halko, Martinsson and Tropp's randomised range finder
        random = np.random.default_rng(0).standard_normal((most + 32, len(centred)), np.float32)
        basis = row_basis(random @ centred)
        basis = row_basis((basis @ centred.T) @ centred)
        scores = (centred @ basis.T).astype(np.float64)
        return as_rows(np.linalg.eigh(scores.T @ scores)[1].T[::-1][:most] @ basis)
    return row_basis(centred)[:most]


def row_basis(rows: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the rows' span, strongest direction first."""
    rows = rows.astype(np.float64)
    strengths, mixes = np.linalg.eigh(rows @ rows.T)
    real = strengths > 1e-12 * strengths.max(initial=0)
    return as_rows(((mixes[:, real] / np.sqrt(strengths[real])).T @ rows)[::-1])
