"""Hypothesis profiles: `quick` is seeded and is the default; `--hypothesis-profile=long` searches afresh."""

from hypothesis import HealthCheck, settings

settings.register_profile("long", max_examples=2000, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("quick", settings.get_profile("long"), max_examples=25, derandomize=True, database=None)
settings.load_profile("quick")
