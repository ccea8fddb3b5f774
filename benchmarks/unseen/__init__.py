"""Held-out programs from fifteen fields, written the way people write NumPy, with no knowledge of the compiler.

They predict what a user's own code gets, so nothing may be tuned for these programs: neither the library for their
sake, nor they for the library's. Whoever works on speed should time them without reading them or their kernels, and
tune on fields/ instead. They call what the namespace of harness/libraries.py offers.
"""

from unseen import earth, engineering, statistical

WORKLOADS = earth.WORKLOADS | engineering.WORKLOADS | statistical.WORKLOADS
