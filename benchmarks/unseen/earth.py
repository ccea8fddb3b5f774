"""Oceans, climate, weather, rivers and remote sensing."""

import math
from typing import Any

import numpy as np
from fields.inputs import uniform
from workloads import Workload, normal


def storm_surge(xp: Any, eta: Any, depth: Any) -> Any:
    ny, nx = eta.shape
    dt, dx, g = 5.0, 500.0, 9.81
    u, v = xp.zeros((ny, nx + 1), dtype=xp.float32), xp.zeros((ny + 1, nx), dtype=xp.float32)
    wind = 1e-3 * xp.cos(math.pi * xp.arange(ny, dtype=xp.float32) / ny)[:, None]
    highest, rows, columns = eta, slice(1, -1), (slice(None), slice(1, -1))
    for _ in range(3):
        h = depth + eta
        hu, hv = 0.5 * (h[:, 1:] + h[:, :-1]), 0.5 * (h[1:] + h[:-1])
        du = -g * xp.diff(eta, axis=1) / dx + (wind - 0.0025 * u[:, 1:-1] * xp.abs(u[:, 1:-1])) / hu
        dv = -g * xp.diff(eta, axis=0) / dx - 0.0025 * v[1:-1] * xp.abs(v[1:-1]) / hv
        u = xp.assign(u, columns, u[:, 1:-1] + dt * du)
        v = xp.assign(v, rows, v[1:-1] + dt * dv)
        fx = xp.assign(xp.zeros_like(u), columns, hu * u[:, 1:-1])
        fy = xp.assign(xp.zeros_like(v), rows, hv * v[1:-1])
        eta = eta - dt / dx * (xp.diff(fx, axis=1) + xp.diff(fy, axis=0))
        highest = xp.maximum(highest, eta)
    return eta, highest, 0.5 * g * xp.mean(eta**2)


def climate_trends(xp: Any, temperature: Any, latitude: Any) -> Any:
    def nanmean(z: Any, axis: Any) -> Any:
        missing = xp.isnan(z)
        return xp.sum(xp.where(missing, 0, z), axis=axis) / xp.sum(xp.astype(~missing, xp.float32), axis=axis)

    months, ny, nx = temperature.shape
    by_year = temperature.reshape(-1, 12, ny, nx)
    anomaly = (by_year - nanmean(by_year, 0)).reshape(months, ny, nx)
    anomaly = xp.where(xp.isnan(anomaly), 0, anomaly)
    t = xp.arange(months, dtype=xp.float32) / 120
    t = t - xp.mean(t)
    trend = xp.sum(anomaly * t[:, None, None], axis=0) / xp.sum(t**2)
    detrended = anomaly - trend * t[:, None, None]
    index = xp.mean(detrended[:, 4 * ny // 9 : 5 * ny // 9, nx // 2 : 2 * nx // 3], axis=(1, 2))
    correlation = xp.mean(detrended * index[:, None, None], axis=0) / (xp.std(detrended, axis=0) * xp.std(index))
    area = xp.cos(latitude * math.pi / 180)
    return trend, correlation, xp.sum(xp.mean(anomaly, axis=2) * area, axis=1) / xp.sum(area)


def soundings(xp: Any, theta: Any, humidity: Any, surface_pressure: Any, sigma: Any) -> Any:
    p = sigma[:, None, None] * surface_pressure
    t = theta * (p / 1000) ** 0.286
    e = humidity * 6.112 * xp.exp(17.67 * (t - 273.15) / (t - 29.65))
    r = 0.622 * e / (p - e)
    dew_point = 243.5 * xp.log(e / 6.112) / (17.67 - xp.log(e / 6.112)) + 273.15
    condensation = 1 / (1 / (dew_point - 56) + xp.log(t / dew_point) / 800) + 56
    theta_e = t * (1000 / p) ** (0.2854 * (1 - 0.28 * r)) * xp.exp((3376 / condensation - 2.54) * r * (1 + 0.81 * r))
    virtual = t * (1 + 0.61 * r)
    dz = -287 / 9.81 * 0.5 * (virtual[1:] + virtual[:-1]) * xp.diff(xp.log(p), axis=0)
    height = xp.cumulative_sum(dz, axis=0)
    buoyancy = 9.81 * (xp.mean(theta_e[:3], axis=0) - theta_e[1:]) / theta_e[1:]
    energy = xp.sum(xp.where(buoyancy > 0, buoyancy * dz, 0), axis=0)
    water = -xp.sum(0.5 * (r[1:] + r[:-1]) * xp.diff(p, axis=0), axis=0) * 100 / 9.81
    return height, energy, water


def drainage(xp: Any, dem: Any) -> Any:
    ny, nx = dem.shape
    z = xp.concat([dem[:1], dem, dem[-1:]], axis=0)
    z = xp.concat([z[:, :1], z, z[:, -1:]], axis=1)
    east, north = (z[1:-1, 2:] - z[1:-1, :-2]) / 60, (z[:-2, 1:-1] - z[2:, 1:-1]) / 60
    slope, aspect = xp.asin(xp.hypot(east, north) / xp.sqrt(1 + east**2 + north**2)), xp.atan2(north, -east)
    shade = 255 * (math.cos(0.8) * xp.cos(slope) + math.sin(0.8) * xp.sin(slope) * xp.cos(2.36 - aspect))
    drops = [
        (dem - z[i : i + ny, j : j + nx]) / (30 * math.hypot(i - 1, j - 1) or 1) for i in range(3) for j in range(3)
    ]
    direction = xp.astype(xp.argmax(xp.stack(drops), axis=0), xp.int32)
    row = xp.clip(xp.arange(ny, dtype=xp.int32)[:, None] + direction // 3 - 1, 0, ny - 1)
    column = xp.clip(xp.arange(nx, dtype=xp.int32) + direction % 3 - 1, 0, nx - 1)
    receiver = (row * nx + column).reshape(-1)
    area = xp.ones_like(dem).reshape(-1)
    for _ in range(4):
        area = xp.add_at(xp.ones_like(area), receiver, area)
    return shade, xp.log(30 * area.reshape(ny, nx) / (xp.tan(slope) + 0.001))


def unmixing(xp: Any, cube: Any, spectra: Any) -> Any:
    ny, nx, bands = cube.shape
    x = xp.clip(cube - xp.min(cube, axis=(0, 1)), 1e-4, None).reshape(-1, bands)
    shares = xp.ones_like(x[:, : spectra.shape[0]]) / spectra.shape[0]
    for _ in range(4):
        shares = shares * (x @ spectra.T) / (shares @ spectra @ spectra.T + 1e-9)
        shares = shares / xp.sum(shares, axis=1, keepdims=True)
        spectra = spectra * (shares.T @ x) / (shares.T @ shares @ spectra + 1e-9)
    fit = shares @ spectra
    cosine = xp.sum(x * fit, axis=1) / (xp.linalg.vector_norm(x, axis=1) * xp.linalg.vector_norm(fit, axis=1))
    return shares.T.reshape(-1, ny, nx), spectra, xp.acos(xp.clip(cosine, -1, 1)).reshape(ny, nx)


def _records(years: int, ny: int) -> list[Any]:
    months = np.arange(12 * years, dtype="f4")[:, None, None]
    weather = normal(12 * years, ny, 2 * ny)
    weather[weather > 2.5] = np.nan
    weather += 15 + 8 * np.cos(months * np.pi / 6) + months / 200 + np.sin(months / 7)
    return [weather, np.linspace(-89, 89, ny, dtype="f4")]


def _atmosphere(levels: int, n: int) -> list[Any]:
    sigma = np.linspace(1, 0.2, levels, dtype="f4")
    theta = normal(levels, n, n) + (298 + 40 * (1 - sigma))[:, None, None]
    return [theta, 0.3 + 0.6 * uniform(levels, n, n), 980 + 40 * uniform(n, n, seed=1), sigma]


def _hills(n: int) -> list[Any]:
    """In whole metres, so that slopes either tie exactly or differ widely."""
    x = np.arange(n, dtype="f4")
    return [np.round(500 + 200 * np.sin(x / 37)[:, None] * np.cos(x / 23) + 6 * uniform(n, n))]


WORKLOADS = {
    "storm surge": Workload(
        storm_surge, lambda n: [normal(n, n) / 10, 20 + 30 * uniform(n, n)], [(32,), (512,), (4096,)]
    ),
    "climate trends": Workload(climate_trends, _records, [(5, 9), (10, 45), (40, 300)]),
    "weather soundings": Workload(soundings, _atmosphere, [(10, 10), (37, 90), (37, 1000)]),
    "river drainage": Workload(drainage, _hills, [(32,), (512,), (3601,)]),
    "spectral unmixing": Workload(
        unmixing, lambda n, bands: [uniform(n, n, bands), uniform(6, bands, seed=1)], [(8, 20), (64, 100), (700, 200)]
    ),
}
