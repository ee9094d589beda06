"""The parts of the verb `course`: sorting an export, preparing its plan, following a day, and the sums."""
