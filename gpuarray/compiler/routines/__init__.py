"""Work that is no loop nest. Each routine plans its own kernels, as pure functions of sizes and dtypes."""
