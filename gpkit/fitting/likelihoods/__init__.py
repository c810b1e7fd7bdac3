"""The registry of likelihoods. Each entry is compiled into the optimizer and can be stored."""

from gpkit.fitting.likelihoods.bernoulli import BINOMIAL, LOGISTIC
from gpkit.fitting.likelihoods.gaussian import LOG, RELATIVE, SQUARED, STABILISED
from gpkit.fitting.likelihoods.interface import Likelihood
from gpkit.fitting.likelihoods.poisson import POISSON
from gpkit.fitting.likelihoods.robust import ABSOLUTE, HUBER, QUANTILE, STUDENT

LIKELIHOODS: dict[str, Likelihood] = {
    "squared": SQUARED,
    "stabilised": STABILISED,
    "log": LOG,
    "relative": RELATIVE,
    "absolute": ABSOLUTE,
    "quantile": QUANTILE,
    "huber": HUBER,
    "poisson": POISSON,
    "student": STUDENT,
    "binomial": BINOMIAL,
    "logistic": LOGISTIC,
}
