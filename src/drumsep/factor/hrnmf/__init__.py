"""High-resolution NMF (Badeau and Plumbley, 2014): IS-NMF innovations through ARMA filters in each band.

data = Observation(bank.forward(samples), mask)
result = fit(data, warm_start(data, Orders(poles=4)))
restored = bank.inverse(result.images.sum(axis=0) + result.residual, length)
"""

from drumsep.factor.hrnmf.estimate import Estimator, Fit, fit
from drumsep.factor.hrnmf.kalman import Smoothed, smooth
from drumsep.factor.hrnmf.model import Frozen, Model, Observation, Orders, stack_sources
from drumsep.factor.hrnmf.mstep import maximise
from drumsep.factor.hrnmf.separate import separate_blind, separate_entries, separate_oracle
from drumsep.factor.hrnmf.start import cold_start, stabilise, warm_start
from drumsep.factor.hrnmf.variational import MeanField, free_energy, mean_field

__all__ = [
    "Estimator",
    "Fit",
    "Frozen",
    "MeanField",
    "Model",
    "Observation",
    "Orders",
    "Smoothed",
    "cold_start",
    "fit",
    "free_energy",
    "maximise",
    "mean_field",
    "separate_blind",
    "separate_entries",
    "separate_oracle",
    "smooth",
    "stabilise",
    "stack_sources",
    "warm_start",
]
