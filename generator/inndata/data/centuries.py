"""Years that are written with two digits."""

import numpy as np

from inndata.data.core.arrays import Vector


def full_years(years: Vector | int, year_cutoff: int) -> Vector:
    """Places each year among the hundred that begin with `year_cutoff`."""
    return np.asarray(year_cutoff + (years - year_cutoff) % 100)
