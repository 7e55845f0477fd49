"""Random matrix theory as pure functions: spectra, cleaners and eigenvector overlaps."""

from eigenwatch.rmt.cleaning import CleanedMatrix, Method, clean_matrix, clean_spectrum
from eigenwatch.rmt.factors import count_factors
from eigenwatch.rmt.linalg import decompose, rebuild
from eigenwatch.rmt.weights import SampleWeights

__all__ = [
    "CleanedMatrix",
    "Method",
    "SampleWeights",
    "clean_matrix",
    "clean_spectrum",
    "count_factors",
    "decompose",
    "rebuild",
]
