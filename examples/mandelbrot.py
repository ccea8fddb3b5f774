"""The Mandelbrot set, coloured by how long each point takes to escape. Saves mandelbrot.png."""

import numpy as np
from matplotlib.image import imsave

import gpuarray as xp

width, height, iterations = 720, 540, 100

c = xp.linspace(-2.3, 0.9, width) + 1j * xp.linspace(-1.2, 1.2, height)[:, None]
z, count = xp.zeros_like(c), xp.zeros(c.shape, dtype=xp.int32)
for step in range(iterations):
    bounded = z.real**2 + z.imag**2 <= 4
    z, count = xp.where(bounded, z * z + c, z), count + bounded
    if step % 4 == 3:
        xp.evaluate(z, count)  # optional: one kernel of four steps is then compiled once and reused

inside = count == iterations
imsave("mandelbrot.png", np.asarray(xp.where(inside, 0, xp.log1p(count))), cmap="magma")
area = float(inside.mean()) * 3.2 * 2.4
print(f"the area is about {area:.2f}; saved mandelbrot.png")
