"""A sensor's field of view, beside the one that the rays were drawn from."""

import numpy as np
import pytest
from shapes import turn

from regot.prepare.field import field_of


def rays(rng, azimuth, elevation, count=1500):
    a, e = (np.radians(rng.uniform(*each, count)) for each in (azimuth, elevation))
    return np.column_stack([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)])


def watched(field, directions):
    return (directions @ field[:, :3].T < field[:, 3]).all(axis=1).mean()


@pytest.mark.parametrize("roll", [0, 20, 45])
def test_a_camera_watches_nothing_beyond_its_frame_however_it_is_rolled(roll):
    rng, frame = np.random.default_rng(roll), turn(roll, 0, 0)[:3, :3][:, [1, 2, 0]]
    field = field_of((rays(rng, (-35, 35), (-28, 28)) @ frame).T)
    assert watched(field, rays(rng, (-32, 32), (-25, 25)) @ frame) == 1
    assert watched(field, rays(rng, (-15, 15), (32, 45)) @ frame) == 0
    assert watched(field, rays(rng, (40, 180), (-20, 20)) @ frame) == 0


@pytest.mark.parametrize("tilt", [0, 25, 50])
def test_a_scanner_watches_nothing_under_its_tripod_however_the_axes_lie(tilt):
    rng, frame = np.random.default_rng(tilt), turn(tilt, 10, 0)[:3, :3]
    field = field_of((rays(rng, (-180, 180), (-55, 90)) @ frame).T)
    assert watched(field, rays(rng, (-180, 180), (-50, 90)) @ frame) == 1
    assert watched(field, rays(rng, (-180, 180), (-90, -60)) @ frame) == 0
