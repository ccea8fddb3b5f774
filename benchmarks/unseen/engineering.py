"""Structures, robots, radio, optics and wind power."""

import math
from typing import Any

import numpy as np
from fields.inputs import uniform
from workloads import Workload, normal


def elasticity(xp: Any, nodes: Any, elements: Any, displacement: Any) -> Any:
    corners = nodes[elements]
    a, b, c = (corners[:, i] - corners[:, 0] for i in (1, 2, 3))
    normals = xp.stack([xp.linalg.cross(b, c), xp.linalg.cross(c, a), xp.linalg.cross(a, b)], axis=1)
    determinant = xp.sum(a * normals[:, 0], axis=1)
    shape = xp.concat([-xp.sum(normals, axis=1, keepdims=True), normals], axis=1) / determinant[:, None, None]
    gradient = xp.einsum("eni,enj->eij", displacement[elements], shape)
    strain = 0.5 * (gradient + gradient.mT)
    eye, trace = xp.eye(3, dtype=xp.float32), strain[:, 0, 0] + strain[:, 1, 1] + strain[:, 2, 2]
    stress = 121 * trace[:, None, None] * eye + 2 * 81 * strain
    forces = xp.einsum("eij,enj->eni", stress, shape) * xp.abs(determinant)[:, None, None] / 6
    residual = xp.add_at(xp.zeros_like(nodes), elements.reshape(-1), forces.reshape(-1, 3))
    deviator = stress - (stress[:, 0, 0] + stress[:, 1, 1] + stress[:, 2, 2])[:, None, None] / 3 * eye
    return residual, xp.sqrt(1.5 * xp.sum(deviator**2, axis=(1, 2)))


def arm_planning(xp: Any, angles: Any, links: Any, axes: Any, obstacles: Any) -> Any:
    def rotate(v: Any, axis: Any, angle: Any) -> Any:
        c, s = xp.cos(angle)[..., None], xp.sin(angle)[..., None]
        return v * c + xp.linalg.cross(axis[None, None], v) * s + axis * (v @ axis)[..., None] * (1 - c)

    tip = xp.zeros((*angles.shape[:2], 3), dtype=xp.float32)
    for joint in reversed(range(angles.shape[2])):
        tip = rotate(tip + links[joint], axes[joint], angles[..., joint])
    clearance = xp.linalg.vector_norm(tip[:, :, None] - obstacles[:, :3], axis=-1) - obstacles[:, 3]
    cost = 50 * xp.sum(xp.clip(0.1 - clearance, 0, None) ** 2, axis=(1, 2))
    cost += xp.sum(xp.diff(angles, n=2, axis=1) ** 2, axis=(1, 2))
    cost += xp.linalg.vector_norm(tip[:, -1] - 0.5, axis=-1)
    weights = xp.exp(-(cost - xp.min(cost)) / xp.std(cost))
    return xp.sum(weights[:, None, None] * angles, axis=0) / xp.sum(weights), cost


def ofdm_receiver(xp: Any, samples: Any, pilot: Any, levels: Any) -> Any:
    frames, antennas, length, _ = samples.shape
    signal = samples[..., 0] + 1j * samples[..., 1]
    signal = signal * xp.exp(-2j * math.pi * 1e-4 * xp.arange(length, dtype=xp.float32))
    grid = xp.fft.fft(signal.reshape(frames, antennas, -1, 80)[..., 16:]) / 8
    grid = xp.concat([grid[..., -26:], grid[..., 1:27]], axis=-1)
    channel = xp.mean(grid[:, :, :2] * pilot, axis=2, keepdims=True)
    noise = xp.mean(xp.abs(grid[:, :, :2] - channel * pilot) ** 2, axis=(1, 2, 3), keepdims=True)[:, 0]
    gain = xp.sum(xp.abs(channel) ** 2, axis=1)
    symbols = xp.sum(xp.conj(channel) * grid[:, :, 2:], axis=1) / (gain + noise)
    points = (levels[:, None] + 1j * levels).reshape(-1)
    distances = xp.abs(symbols[..., None] - points) ** 2
    labels, ratios = xp.arange(16, dtype=xp.int32), []
    for bit in range(4):
        is_one = (labels >> bit) & 1 == 1
        ones = xp.min(xp.where(is_one, distances, 1e9), axis=-1)
        ratios.append((ones - xp.min(xp.where(is_one, 1e9, distances), axis=-1)) * gain / noise)
    return xp.stack(ratios, axis=-1).reshape(frames, -1)


def coating(xp: Any, thickness: Any, wavelength: Any, angle: Any) -> Any:
    high, low = 2.2 + 3e4 / wavelength**2 + 0.002j, 1.45 + 3.5e3 / wavelength**2 + 0j
    sine = xp.sin(angle)[:, None]
    b, c = 1, xp.sqrt(1.52**2 - sine**2)
    for layer in range(thickness.shape[1]):
        admittance = xp.sqrt((low if layer % 2 else high) ** 2 - sine**2)
        phase = 2 * math.pi * admittance * thickness[:, layer, None, None] / wavelength
        b, c = (
            xp.cos(phase) * b - 1j * xp.sin(phase) / admittance * c,
            -1j * admittance * xp.sin(phase) * b + xp.cos(phase) * c,
        )
    air = xp.cos(angle)[:, None]
    reflectance = xp.abs((air * b - c) / (air * b + c)) ** 2
    return xp.mean(reflectance, axis=0), xp.std(reflectance, axis=0), xp.max(reflectance, axis=(1, 2))


def wind_turbine(xp: Any, wind: Any, pitch: Any, radius: Any, alphas: Any, lift: Any, drag: Any) -> Any:
    chord, twist = 4.5 - 0.05 * radius, 4 / radius - 0.06
    solidity, omega = 3 * chord / (2 * math.pi * radius), 1.2
    axial, swirl = 0.2, 0.0
    for _ in range(2):
        through, across = wind[:, None, None] * (1 - axial), omega * radius * (1 + swirl)
        phi = xp.atan2(through, across)
        alpha = phi - twist - pitch[:, None]
        i = xp.clip(xp.searchsorted(alphas, alpha) - 1, 0, alphas.shape[0] - 2)
        w = (alpha - alphas[i]) / (alphas[i + 1] - alphas[i])
        cl, cd = lift[i] + w * (lift[i + 1] - lift[i]), drag[i] + w * (drag[i + 1] - drag[i])
        cn, ct = cl * xp.cos(phi) + cd * xp.sin(phi), cl * xp.sin(phi) - cd * xp.cos(phi)
        loss = 2 / math.pi * xp.acos(xp.exp(-1.5 * (63 - radius) / (radius * xp.sin(phi))))
        k = xp.clip(solidity * cn / (4 * loss * xp.sin(phi) ** 2), -0.3, 0.7)
        axial, swirl = k / (1 + k), solidity * ct / (4 * loss * xp.sin(phi) * xp.cos(phi))
    load = 3 * 0.5 * 1.225 * (through**2 + across**2) * chord * (radius[1] - radius[0])
    return xp.sum(load * cn, axis=-1), omega * xp.sum(load * ct * radius, axis=-1)


def _mesh(n: int) -> list[Any]:
    """A block of cubes with their corners jittered, each cut into six tetrahedra."""
    nodes = np.indices((n, n, n), "f4").reshape(3, -1).T + uniform(n**3, 3) / 5
    first = np.arange(n**3, dtype=np.int32).reshape(n, n, n)[:-1, :-1, :-1].reshape(-1, 1, 1)
    strides = (1, n, n * n)
    paths = np.int32([[0, i, i + j, sum(strides)] for i in strides for j in strides if i != j])
    return [np.ascontiguousarray(nodes), (first + paths).reshape(-1, 4), normal(n**3, 3) / 1000]


def _rollouts(count: int, steps: int) -> list[Any]:
    angles = normal(count, steps, 6) / 10 + uniform(count, 1, 6) + np.linspace(0, 1, steps, dtype="f4")[:, None]
    axes = np.eye(3, dtype="f4")[[2, 1, 1, 0, 1, 0]]
    return [angles, uniform(6, 3, seed=1) / 4, axes, uniform(8, 4, seed=2) * np.float32([1, 1, 1, 0.3])]


def _capture(frames: int) -> list[Any]:
    return [normal(frames, 2, 14 * 80, 2), np.sign(normal(52, seed=1)), np.float32([-3, -1, 3, 1]) / 10**0.5]


def _tolerances(trials: int, angles: int, colours: int) -> list[Any]:
    thickness = np.float32([60, 95] * 3) + 3 * normal(trials, 6)
    return [thickness, np.linspace(400, 800, colours, dtype="f4"), np.linspace(0, 1, angles, dtype="f4")]


def _rotor(winds: int, pitches: int) -> list[Any]:
    alphas = np.sinh(np.linspace(-1.2, 1.2, 73, dtype="f4"))
    polar = [alphas, 1.2 * np.tanh(5 * alphas + 0.3) * np.cos(alphas), 0.01 + 1.5 * np.sin(alphas) ** 2]
    return [
        4 + 20 * uniform(winds),
        np.linspace(0, 0.3, pitches, dtype="f4"),
        np.linspace(10, 61, 30, dtype="f4"),
        *polar,
    ]


WORKLOADS = {
    "finite elements": Workload(elasticity, _mesh, [(4,), (16,), (84,)]),
    "robot arm planning": Workload(arm_planning, _rollouts, [(16, 10), (1000, 50), (80_000, 50)]),
    "OFDM receiver": Workload(ofdm_receiver, _capture, [(2,), (100,), (10_000,)]),
    "optical coating": Workload(coating, _tolerances, [(8, 4, 31), (50, 10, 201), (1000, 30, 401)]),
    "wind turbine": Workload(wind_turbine, _rotor, [(8, 4), (200, 20), (8760, 50)]),
}
