"""Medicine, economics, text, retail and particle physics."""

import math
from typing import Any

import numpy as np
from fields.inputs import integers, uniform
from workloads import Workload, normal


def survival_screen(xp: Any, markers: Any, days: Any, died: Any) -> Any:
    order = xp.argsort(days)
    x, event = markers[order], xp.astype(died[order], xp.float32)[:, None]
    x = (x - xp.mean(x, axis=0)) / xp.std(x, axis=0)

    def at_risk(z: Any) -> Any:
        return xp.flip(xp.cumulative_sum(xp.flip(z, axis=0), axis=0), axis=0)

    beta = xp.zeros_like(x[0])
    for _ in range(3):
        hazard = xp.exp(x * beta)
        s0, s1, s2 = at_risk(hazard), at_risk(hazard * x), at_risk(hazard * x**2)
        information = xp.sum(event * (s2 / s0 - (s1 / s0) ** 2), axis=0)
        beta = beta + xp.sum(event * (x - s1 / s0), axis=0) / information
    return beta, 1 - xp.erf(xp.abs(beta) * xp.sqrt(information / 2))


def savings(xp: Any, assets: Any, income: Any, transition: Any) -> Any:
    cash = 1.03 * assets[None, :] + income[:, None]
    value = -1 / (0.03 * assets[None, :] + income[:, None]) / (1 - 0.96)
    for _ in range(5):
        consumption = cash[:, :, None] - assets[None, None, :]
        utility = xp.where(consumption > 0, xp.clip(consumption, 1e-6, None) ** (1 - 2.5) / (1 - 2.5), -1e10)
        updated = xp.max(utility + 0.96 * (transition @ value)[:, None, :], axis=2)
        change, value = xp.max(xp.abs(updated - value)), updated
    return value, change


def near_duplicates(xp: Any, tokens: Any, lengths: Any, a: Any, b: Any) -> Any:
    prime = 32749
    shingles = ((tokens[:, :-2] * 251 + tokens[:, 1:-1]) % prime * 251 + tokens[:, 2:]) % prime
    valid = xp.arange(shingles.shape[1], dtype=xp.int32) < lengths[:, None] - 2
    hashes = (shingles[:, :, None] * a + b) % prime
    signatures = xp.min(xp.where(valid[:, :, None], hashes, prime), axis=1)
    matches = xp.sum(signatures[:, None, :] == signatures[None, :256, :], axis=2, dtype=xp.int32)
    ids = xp.arange(tokens.shape[0], dtype=xp.int32)
    matches = xp.where(ids[:, None] == ids[:256], 0, matches)
    return signatures, xp.argmax(matches, axis=1), xp.any(matches > a.shape[0] // 2, axis=1)


def recommender(xp: Any, users: Any, items: Any, user: Any, bought: Any, skipped: Any) -> Any:
    losses = []
    for batch in range(user.shape[0]):
        u, i, j = user[batch], bought[batch], skipped[batch]
        margin = xp.sum(users[u] * (items[i] - items[j]), axis=1)
        losses.append(xp.mean(xp.log1p(xp.exp(-margin))))
        error = 1 / (1 + xp.exp(margin))[:, None]
        user_step = xp.add_at(xp.zeros_like(users), u, error * (items[i] - items[j]) - 0.01 * users[u])
        item_step = xp.add_at(xp.zeros_like(items), i, error * users[u] - 0.01 * items[i])
        item_step = xp.add_at(item_step, j, -error * users[u] - 0.01 * items[j])
        users, items = users + 0.05 * user_step, items + 0.05 * item_step
    return users, items, xp.stack(losses)


def collisions(xp: Any, pt: Any, eta: Any, phi: Any) -> Any:
    pt = xp.where((pt > 25) & (xp.abs(eta) < 2.5), pt, 0)
    order = xp.argsort(-pt, axis=1, stable=True)[:, :4]
    pt4, eta4, phi4 = (xp.take_along_axis(z, order, axis=1) for z in (pt, eta, phi))
    px, py, pz = pt4 * xp.cos(phi4), pt4 * xp.sin(phi4), pt4 * xp.sinh(eta4)
    energy = xp.sqrt(px**2 + py**2 + pz**2 + 10**2)
    momentum = xp.sum(px, axis=1) ** 2 + xp.sum(py, axis=1) ** 2 + xp.sum(pz, axis=1) ** 2
    mass = xp.sqrt(xp.sum(energy, axis=1) ** 2 - momentum)
    missing = xp.hypot(xp.sum(pt * xp.cos(phi), axis=1), xp.sum(pt * xp.sin(phi), axis=1))
    d_phi = (phi4[:, :, None] - phi4[:, None, :] + math.pi) % (2 * math.pi) - math.pi
    d_r = xp.sqrt((eta4[:, :, None] - eta4[:, None, :]) ** 2 + d_phi**2)
    closest = xp.min(d_r + 99 * xp.eye(4, dtype=xp.float32), axis=(1, 2))
    weight = xp.where(xp.sum(pt > 0, axis=1) >= 4, 0.5 + 0.5 * xp.tanh((missing - 80) / 30), 0)
    bins = xp.clip(xp.astype(pt4[:, 0] / 8, xp.int32), 0, 63)
    return mass, closest, xp.add_at(xp.zeros(64, dtype=xp.float32), bins, weight)


def _cohort(patients: int, markers: int) -> list[Any]:
    days = np.random.default_rng(0).permutation(patients).astype(np.int32)
    return [normal(patients, markers), days, (uniform(patients) < 0.6).astype(np.int32)]


def _economy(states: int, points: int) -> list[Any]:
    shocks = np.linspace(-1, 1, states, dtype="f4")
    odds = np.exp(-((shocks - 0.9 * shocks[:, None]) ** 2) / 0.1)
    return [50 * np.linspace(0, 1, points, dtype="f4") ** 2, np.exp(shocks), odds / odds.sum(axis=1, keepdims=True)]


def _corpus(documents: int, words: int) -> list[Any]:
    """Half of the documents are copies of the others, cut at other lengths."""
    tokens = np.tile(integers(30_000, documents // 2, words), (2, 1))
    lengths = words // 2 + integers(words // 2, documents, seed=1)
    return [tokens, lengths, 1 + integers(32_000, 64, seed=2), integers(32_000, 64, seed=3)]


def _purchases(users: int, items: int, batch: int) -> list[Any]:
    picks = [integers(stop, 3, batch, seed=seed) for seed, stop in enumerate((users, items, items))]
    return [normal(users, 64) / 4, normal(items, 64, seed=1) / 4, *picks]


def _jets(events: int) -> list[Any]:
    return [
        15 - 40 * np.log(1 - uniform(events, 10)),
        1.5 * normal(events, 10),
        6.28 * uniform(events, 10, seed=1) - 3.14,
    ]


WORKLOADS = {
    "survival screen": Workload(survival_screen, _cohort, [(100, 10), (500, 500), (2000, 10_000)]),
    "household savings": Workload(savings, _economy, [(3, 20), (7, 200), (15, 2000)]),
    "near duplicates": Workload(near_duplicates, _corpus, [(8, 20), (300, 100), (14_000, 300)]),
    "recommender": Workload(recommender, _purchases, [(20, 10, 16), (4000, 1000, 4096), (300_000, 100_000, 2**18)]),
    "collider events": Workload(collisions, _jets, [(100,), (20_000,), (2_000_000,)]),
}
