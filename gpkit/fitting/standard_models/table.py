"""The standard models, as data."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from gpkit.fitting.standard_models.record import StandardModel, Symmetry

type _Entry = str | tuple[str, str]  # a parameter's meaning, and any start hint


def _define_model(
    name: str,
    formula: str,
    symmetries: tuple[Symmetry, ...] = (),
    equivalent_to: str | None = None,
    /,
    **entries: _Entry,
) -> StandardModel:
    meanings = {
        key: value if isinstance(value, str) else value[0] for key, value in entries.items()
    }
    hints = {key: value[1] for key, value in entries.items() if not isinstance(value, str)}
    return StandardModel(name, "", formula, meanings, hints, symmetries, equivalent_to)


def _negate_parameter(name: str) -> Symmetry:
    return f"{name} < 0", {name: f"-{name}"}


def _swap_parameters(condition: str, *pairs: tuple[str, str], **changes: str) -> Symmetry:
    return condition, {a: b for pair in pairs for a, b in (pair, pair[::-1])} | changes


_AT_ZERO, _AT_ONE = "value at x = 0", "value at x = 1"
_RATE, _PLATEAU = ("rate constant", "rate"), "limit for large x"
_PEAK: dict[str, _Entry] = {"height": "height of the peak", "centre": ("x at the peak", "position")}
_SIGMA, _FWHM = ("standard deviation", "width"), ("full width at half maximum", "width")
_GAUSSIAN, _LORENTZIAN = "exp(-((x - centre)/sigma)**2/2)", "(1 + (2*(x - centre)/fwhm)**2)"
_ASYMPTOTES = {"bottom": "lower asymptote", "top": "upper asymptote"}
_TWO_PHASES = "A_fast*exp(-k_fast*x) + A_slow*exp(-k_slow*x)"
_PHASES: dict[str, _Entry] = {
    "A_fast": "amplitude of the fast phase",
    "k_fast": ("its rate constant", "rate"),
    "A_slow": "amplitude of the slow phase",
    "k_slow": ("its rate constant", "rate"),
}
_PHASE_ORDER = (_swap_parameters("k_fast < k_slow", ("k_fast", "k_slow"), ("A_fast", "A_slow")),)
_WAVE: dict[str, _Entry] = {
    "period": ("period", "period"),
    "phase": ("phase at x = 0, in radians", "phase"),
    "offset": "mean level",
}
_WAVE_SYMMETRIES = (
    ("period < 0", {"period": "-period", "phase": "pi - phase"}),
    ("amplitude < 0", {"amplitude": "-amplitude", "phase": "phase + pi"}),
    ("abs(phase) > pi", {"phase": "2*atan(tan(phase/2))"}),
)
_CAPACITY, _AFFINITY = "capacity", ("affinity constant", "inverse_scale")
_KD, _EC50 = ("dissociation constant", "scale"), ("x at half the effect", "scale")
_BREAK = "x at the breakpoint", "position"
_ACTIVATION = "activation energy in J/mol, for x in kelvin", "energy"

# fmt: off
_CATEGORIES = {
    "basic": (
        _define_model("proportional", "slope*x", slope="slope"),
        _define_model("linear", "intercept + slope*x", intercept=_AT_ZERO, slope="slope"),
        _define_model("quadratic", "a + b*x + c*x**2", a=_AT_ZERO, b="slope at x = 0",
                      c="coefficient of x**2"),
        _define_model("cubic", "a + b*x + c*x**2 + d*x**3", a=_AT_ZERO, b="slope at x = 0",
                      c="coefficient of x**2", d="coefficient of x**3"),
        _define_model("power_law", "a*x**b", a=_AT_ONE, b=("exponent", "signed_power")),
        _define_model("power_law_offset", "a*x**b + offset", a="coefficient",
                      b=("exponent", "signed_power"), offset="constant term"),
        _define_model("logarithmic", "a + b*log(x)", a=_AT_ONE,
                      b="change for each factor of e in x"),
        _define_model("linear_plateau", "plateau + slope*min(x - x_break, 0)",
                      plateau="value after the breakpoint", slope="slope before it",
                      x_break=_BREAK),
        _define_model("segmented_linear",
                      "y_break + slope1*min(x - x_break, 0) + slope2*max(x - x_break, 0)",
                      y_break="value at the breakpoint", slope1="slope before it", x_break=_BREAK,
                      slope2="slope after it"),
    ),
    "growth": (
        _define_model("exponential_growth", "y0*exp(k*x)", y0=_AT_ZERO, k=_RATE),
        _define_model("exponential_growth_offset", "A*exp(k*x) + offset", A="amplitude at x = 0",
                      k=_RATE, offset="constant term"),
        _define_model("exponential_rise", "plateau*(1 - exp(-k*x))", plateau=_PLATEAU, k=_RATE),
        _define_model("logistic", "K/(1 + exp(-r*(x - x_mid)))", K="carrying capacity",
                      r=("growth rate", "signed_rate"), x_mid=("x at half of K", "position")),
        _define_model("gompertz", "A*exp(-exp(-k*(x - x_inflection)))", A="asymptote",
                      k=("growth rate", "signed_rate"),
                      x_inflection=("x at the inflection", "position")),
        _define_model("richards", "A/(1 + nu*exp(-k*(x - x_inflection)))**(1/nu)", A="asymptote",
                      nu=("shape; 1 is logistic", "power"), k=("growth rate", "rate"),
                      x_inflection=("x at the inflection", "position")),
        _define_model("von_bertalanffy", "L_inf*(1 - exp(-k*(x - t0)))", (), "exponential_plateau",
                      L_inf="asymptotic size", k=_RATE, t0=("x at size 0", "origin")),
        _define_model("chapman_richards", "A*(1 - exp(-k*x))**p", A="asymptote", k=_RATE,
                      p=("shape", "power")),
        _define_model("weibull_growth", "A*(1 - exp(-(x/scale)**shape))", A="asymptote",
                      scale=("x at 63% of A", "scale"), shape=("shape", "power")),
    ),
    "decay": (
        _define_model("exponential_decay", "y0*exp(-k*x)", y0=_AT_ZERO, k=_RATE),
        _define_model("exponential_plateau", "plateau + (y0 - plateau)*exp(-k*x)", plateau=_PLATEAU,
                      y0=_AT_ZERO, k=_RATE),
        _define_model("biexponential", _TWO_PHASES, _PHASE_ORDER, **_PHASES),
        _define_model("biexponential_plateau", f"{_TWO_PHASES} + plateau", _PHASE_ORDER, **_PHASES,
                      plateau=_PLATEAU),
        _define_model("stretched_exponential", "y0*exp(-(x/tau)**beta)", y0=_AT_ZERO,
                      tau=("x at 37% of y0", "scale"), beta=("stretching exponent", "power")),
        _define_model("second_order_decay", "y0/(1 + x/t_half)", y0=_AT_ZERO,
                      t_half=("x at half of y0", "scale")),
        _define_model("hyperbolic_decline", "q0/(1 + b*D*x)**(1/b)", q0=_AT_ZERO,
                      b=("Arps exponent", "power"), D=("initial decline rate", "inverse_scale")),
    ),
    "kinetics": (
        _define_model("michaelis_menten", "Vmax*x/(Km + x)", Vmax="maximum rate",
                      Km=("x at half of Vmax", "scale")),
        _define_model("substrate_inhibition", "Vmax*x/(Km + x + x**2/Ki)",
                      Vmax="maximum rate without inhibition", Km=("Michaelis constant", "scale"),
                      Ki=("inhibition constant", "scale")),
        _define_model("hill", "Vmax*x**n/(K**n + x**n)", Vmax="maximum response",
                      n=("Hill coefficient", "power"), K=("x at half of Vmax", "scale")),
        _define_model("arrhenius", "A*exp(-Ea/(8.314462618*x))", A="pre-exponential factor",
                      Ea=_ACTIVATION),
        _define_model("modified_arrhenius", "A*x**n*exp(-Ea/(8.314462618*x))",
                      A="pre-exponential factor", n=("temperature exponent", "signed_power"),
                      Ea=_ACTIVATION),
        _define_model("bateman", "A*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))",
                      (_swap_parameters("ka < ke", ("ka", "ke"), A="A*ka/ke"),),
                      A="dose over volume", ka=("absorption rate constant", "rate"),
                      ke=("elimination rate constant", "rate")),
        _define_model("avrami", "1 - exp(-(k*x)**n)", k=("rate constant", "inverse_scale"),
                      n=("Avrami exponent", "power")),
    ),
    "binding": (
        _define_model("one_site_binding", "Bmax*x/(Kd + x)", (), "michaelis_menten",
                      Bmax="maximum binding", Kd=_KD),
        _define_model("one_site_total_binding", "Bmax*x/(Kd + x) + NS*x",
                      Bmax="maximum specific binding", Kd=_KD, NS="slope of nonspecific binding"),
        _define_model("two_site_binding", "Bmax1*x/(Kd1 + x) + Bmax2*x/(Kd2 + x)",
                      (_swap_parameters("Kd1 > Kd2", ("Kd1", "Kd2"), ("Bmax1", "Bmax2")),),
                      Bmax1="capacity of the tighter site",
                      Kd1=("its dissociation constant", "scale"),
                      Bmax2="capacity of the weaker site",
                      Kd2=("its dissociation constant", "scale")),
        _define_model("tight_binding", "2*Bmax*x/(P + x + Kd + sqrt((P + x + Kd)**2 - 4*P*x))",
                      Bmax="signal at saturation", P=("total concentration of sites", "scale"),
                      Kd=_KD),
        _define_model("ph_titration", "acid + (base - acid)/(1 + 10**(pKa - x))",
                      acid="signal of the acid form", base="signal of the base form",
                      pKa=("pH at the midpoint", "position")),
    ),
    "dose-response": (
        _define_model("emax", "E0 + Emax*x/(EC50 + x)", E0=_AT_ZERO, Emax="maximum effect",
                      EC50=_EC50),
        _define_model("hill_inhibition", "top/(1 + (x/IC50)**n)", top=_AT_ZERO, IC50=_EC50,
                      n=("Hill coefficient", "power")),
        _define_model("four_parameter_logistic", "top + (bottom - top)/(1 + (x/EC50)**hill)",
                      (_swap_parameters("top < bottom", ("top", "bottom"), hill="-hill"),),
                      **_ASYMPTOTES, EC50=_EC50,
                      hill=("Hill slope; negative if the curve falls", "signed_power")),
        _define_model("five_parameter_logistic", "D + (A - D)/(1 + (x/C)**B)**G",
                      A="asymptote where (x/C)**B vanishes", B=("slope factor", "signed_power"),
                      C=("x at the transition", "scale"), D="the other asymptote",
                      G=("asymmetry", "power")),
        _define_model("boltzmann_sigmoid", "bottom + (top - bottom)/(1 + exp((x_half - x)/width))",
                      (_swap_parameters("top < bottom", ("top", "bottom"), width="-width"),),
                      **_ASYMPTOTES, x_half=("x at the midpoint", "position"),
                      width=("slope factor; negative if the curve falls", "signed_width")),
        _define_model("logit", "1/(1 + exp(-slope*(x - x_half)))",
                      slope=("change of the log-odds for each unit of x", "signed_rate"),
                      x_half=("x at a probability of 1/2", "position")),
        _define_model("probit", "(1 + erf((x - x_half)/(sqrt(2)*sigma)))/2",
                      x_half=("x at a probability of 1/2", "position"),
                      sigma=("standard deviation of the tolerance", "signed_width")),
    ),
    "peaks": (
        _define_model("gaussian", f"height*{_GAUSSIAN}", (_negate_parameter("sigma"),), **_PEAK,
                      sigma=_SIGMA),
        _define_model("gaussian_offset", f"height*{_GAUSSIAN} + offset",
                      (_negate_parameter("sigma"),), **_PEAK, sigma=_SIGMA, offset="baseline"),
        _define_model("lorentzian", f"height/{_LORENTZIAN}", (_negate_parameter("fwhm"),), **_PEAK,
                      fwhm=_FWHM),
        _define_model("lorentzian_offset", f"height/{_LORENTZIAN} + offset",
                      (_negate_parameter("fwhm"),), **_PEAK, fwhm=_FWHM, offset="baseline"),
        _define_model("pseudo_voigt",
                      f"height*(eta/{_LORENTZIAN} + (1 - eta)*2**(-(2*(x - centre)/fwhm)**2))",
                      (_negate_parameter("fwhm"),), **_PEAK, fwhm=_FWHM,
                      eta=("Lorentzian fraction", "fraction")),
        _define_model("lognormal_peak", "height*exp(-(log(x/centre)/sigma)**2/2)",
                      (_negate_parameter("sigma"),), height="height of the peak",
                      centre=("x at the peak", "scale"),
                      sigma=("standard deviation of log(x)", "inverse_power")),
        _define_model("gamma_variate", "A*x**alpha*exp(-x/beta)", A="coefficient",
                      alpha=("exponent of the rise", "power"), beta=("decay length", "width")),
    ),
    "isotherms": (
        _define_model("langmuir", "qmax*K*x/(1 + K*x)", (), "michaelis_menten", qmax=_CAPACITY,
                      K=_AFFINITY),
        _define_model("freundlich", "K*x**(1/n)", (), "power_law", K=_AT_ONE,
                      n=("heterogeneity", "power")),
        _define_model("sips", "qmax*(K*x)**n/(1 + (K*x)**n)", (), "hill", qmax=_CAPACITY,
                      K=_AFFINITY, n=("heterogeneity", "power")),
        _define_model("toth", "qmax*K*x/(1 + (K*x)**t)**(1/t)", qmax=_CAPACITY, K=_AFFINITY,
                      t=("heterogeneity", "power")),
        _define_model("bet", "qm*C*x/((1 - x)*(1 + (C - 1)*x))", qm="monolayer capacity",
                      C=("BET constant, for x as relative pressure", "ratio")),
    ),
    "waves": (
        _define_model("sinusoid", "amplitude*sin(2*pi*x/period + phase) + offset", _WAVE_SYMMETRIES,
                      amplitude="amplitude", **_WAVE),
        _define_model("damped_sinusoid", "amplitude*exp(-k*x)*sin(2*pi*x/period + phase) + offset",
                      _WAVE_SYMMETRIES, amplitude="amplitude at x = 0", k=("damping rate", "rate"),
                      **_WAVE),
    ),
}
# fmt: on

STANDARD_MODELS: Mapping[str, StandardModel] = MappingProxyType(
    {
        model.name: replace(model, category=category)
        for category, models in _CATEGORIES.items()
        for model in models
    }
)
