"""The price of a European call by Monte Carlo, beside the Black-Scholes formula.

The random numbers are made inside the kernel that averages the payoffs, so no path is ever stored.
"""

import math
from statistics import NormalDist

import gpuarray as xp

spot, strike, rate, volatility, years = 100.0, 105.0, 0.03, 0.2, 1.0
paths = 2_000_000
spread, discount = volatility * math.sqrt(years), math.exp(-rate * years)

shocks = xp.random.default_rng(0).standard_normal(paths)
payoffs = discount * xp.maximum(spot * xp.exp(rate * years - spread**2 / 2 + spread * shocks) - strike, 0)
mean, mean_square = xp.mean(payoffs), xp.mean(payoffs**2)
xp.evaluate(mean, mean_square)
price, error = float(mean), math.sqrt(float(mean_square - mean**2) / paths)

d1 = (math.log(spot / strike) + rate * years) / spread + spread / 2
exact = spot * NormalDist().cdf(d1) - strike * discount * NormalDist().cdf(d1 - spread)
print(f"Monte Carlo {price:.4f} +/- {error:.4f}, Black-Scholes {exact:.4f}")
