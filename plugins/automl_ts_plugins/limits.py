"""The sizes at which components change their method. The specs' costs need them too."""

EXACT_CASES = 2500  # Up to here, the matrix of all cases against each other pays.
LANDMARKS = 2000  # Beyond it, a kernel compares each case with this many.
RANKED_CASES = 500  # The most that recursive elimination uses.
ONE_BY_ONE = 50  # With no more features than this, it drops one in a round.
HYDRA_OCTAVES = 9  # Series with more octaves share out the groups of this many.
HYDRA_SCALING_CASES = 256  # Enough for a mean and a deviation.
SCATTERING_LEVELS = 10  # The second order costs the square of this.
ROCKET_DILATIONS = 32
SUBSET_CHANNELS = 9  # The most channels that one kernel, shapelet or dictionary reads.
