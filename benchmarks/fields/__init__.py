"""Programs from many fields, written the way people write NumPy, with no thought for what a compiler does with them.

The compiler is tuned on them, so it is those of unseen/ that predict what a user's own code gets. Beyond the Array API
they use `xp.assign`, and `xp.add_at`, which is `add.at` and gives its first argument.
"""

from fields import data, imaging, simulation

WORKLOADS = simulation.WORKLOADS | imaging.WORKLOADS | data.WORKLOADS
