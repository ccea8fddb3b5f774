"""Heat spreading through a plate whose edges are held cold, by a five-point stencil. Saves heat.png."""

import numpy as np
from matplotlib.image import imsave

import gpuarray as xp

size, steps, diffusion = 256, 300, 0.24  # the scheme is stable up to 0.25

x = xp.linspace(-1, 1, size)
y = x[:, None]
ring = abs(xp.hypot(x, y) - 0.6) < 0.05
bar = (abs(x) < 0.35) & (abs(y) < 0.05)
start = xp.astype(ring | bar, xp.float32)

u = start.copy()
for _ in range(steps):
    u[1:-1, 1:-1] += diffusion * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])

imsave("heat.png", np.asarray(xp.concat([start, u / u.max()], axis=1)), cmap="inferno")
print(f"the peak fell from 1 to {u.max():.3f}; saved heat.png")
