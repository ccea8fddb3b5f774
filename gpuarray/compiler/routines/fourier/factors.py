"""Ways to write a length as a product."""

import itertools


def small_primes(number: int, largest: int) -> list[int] | None:
    """The prime factors in rising order; None if one is past `largest`."""
    found = []
    for factor in range(2, largest + 1):
        while number % factor == 0:
            found.append(factor)
            number //= factor
        if number == 1:
            return found
    return None


def even_factors(primes: list[int], limit: int) -> list[int]:
    """Few factors of about one size, the largest first. Only a prime may be past `limit`."""
    for count in itertools.count(1):
        factors = [1] * count
        for prime in reversed(primes):
            factors[factors.index(min(factors))] *= prime
        if all(factor <= limit or factor in primes for factor in factors):
            break
    return sorted(factors, reverse=True)
