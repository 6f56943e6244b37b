"""A figure for each point, as a field of the cloud."""

from itertools import count

import numpy as np

from regot.geometry.cloud import Cloud


def with_measure(cloud: Cloud, name: str, values: np.ndarray) -> Cloud:
    """A field that has the name already is the user's, and stays: the new one is numbered."""
    names = (f"{name}_{number}" if number > 1 else name for number in count(1))
    free = next(each for each in names if each not in cloud.fields)
    return cloud.with_field(free, values.astype(np.float32))
