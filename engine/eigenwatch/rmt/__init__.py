"""Random matrix theory as pure functions: spectra, cleaners and eigenvector overlaps."""

from eigenwatch.methods import Method
from eigenwatch.rmt.additive import (
    additive_density,
    additive_overlap,
    additive_overlap_with_truth,
    additive_rie,
    additive_self_overlap,
)
from eigenwatch.rmt.classical import Rows, shrink_to_prior
from eigenwatch.rmt.cleaning import (
    METHODS,
    CleanedMatrix,
    check_method,
    clean_decomposed,
    clean_matrix,
    clean_spectrum,
)
from eigenwatch.rmt.cross_validation import cross_validated, two_sample_oracle
from eigenwatch.rmt.direct import SampleLaw
from eigenwatch.rmt.inverse_wishart import (
    inverse_wishart_edges,
    inverse_wishart_kappa,
    inverse_wishart_oracle,
    inverse_wishart_self_overlap,
    inverse_wishart_stieltjes,
)
from eigenwatch.rmt.linalg import decompose, gram, rebuild
from eigenwatch.rmt.marchenko_pastur import (
    count_factors,
    cross_correlation_density,
    cross_correlation_edges,
    marchenko_pastur_density,
    marchenko_pastur_edges,
    noise_edge,
    tracy_widom_edge,
)
from eigenwatch.rmt.outliers import (
    observed_outlier_overlaps,
    outlier_bulk_overlaps,
    outlier_overlap,
    outlier_position,
)
from eigenwatch.rmt.overlaps import (
    measured_overlaps,
    overlap_with_truth,
    predicted_overlaps,
    self_overlap,
    smoothed_overlaps,
    spectrum_variance,
    two_sample_overlap,
)
from eigenwatch.rmt.quest import population_spectrum
from eigenwatch.rmt.risk import RiskRatios, oracle_risk_ratios, sample_risk_ratios
from eigenwatch.rmt.robust import robust_day_weights
from eigenwatch.rmt.weights import SampleWeights

__all__ = [
    "METHODS",
    "CleanedMatrix",
    "Method",
    "RiskRatios",
    "Rows",
    "SampleLaw",
    "SampleWeights",
    "additive_density",
    "additive_overlap",
    "additive_overlap_with_truth",
    "additive_rie",
    "additive_self_overlap",
    "check_method",
    "clean_decomposed",
    "clean_matrix",
    "clean_spectrum",
    "count_factors",
    "cross_correlation_density",
    "cross_correlation_edges",
    "cross_validated",
    "decompose",
    "gram",
    "inverse_wishart_edges",
    "inverse_wishart_kappa",
    "inverse_wishart_oracle",
    "inverse_wishart_self_overlap",
    "inverse_wishart_stieltjes",
    "marchenko_pastur_density",
    "marchenko_pastur_edges",
    "measured_overlaps",
    "noise_edge",
    "observed_outlier_overlaps",
    "oracle_risk_ratios",
    "outlier_bulk_overlaps",
    "outlier_overlap",
    "outlier_position",
    "overlap_with_truth",
    "population_spectrum",
    "predicted_overlaps",
    "rebuild",
    "robust_day_weights",
    "sample_risk_ratios",
    "self_overlap",
    "shrink_to_prior",
    "smoothed_overlaps",
    "spectrum_variance",
    "tracy_widom_edge",
    "two_sample_oracle",
    "two_sample_overlap",
]
