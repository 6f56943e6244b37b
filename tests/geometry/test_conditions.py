import numpy as np
import pytest

import regot
from regot.geometry.conditions import rows_where

CLOUD = regot.Cloud(
    np.arange(18).reshape(6, 3) - 5,
    fields={
        "class": np.array([2, 2, 5, 5, 9, 9], np.uint8),
        "Scan Angle": np.array([0.1, 0.2, 0.1, 0.2, 0.1, np.nan], np.float32),
        "note": np.array(list("abcdef")),
    },
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("class == 2", [0, 1]),
        ("CLASS=9 OR class!=9 and z<=-3e0", [0, 4, 5]),
        ("(class == 9 or class == 2) and x > -5", [1, 4, 5]),
        ("-2 <= x < 4", [1, 2]),
        ("'scan angle' == 0.1", [0, 2, 4]),
        ("class < 300 and class > -1", range(6)),
    ],
)
def test_conditions_choose_their_rows(condition, rows):
    assert np.flatnonzero(rows_where(CLOUD, condition, "where")).tolist() == list(rows)


@pytest.mark.parametrize(
    "condition",
    ["", "class", "clas == 2", "x < y", "1 < 2", "note == 1", "x > 1 and", "(x > 1", "x > 1 y > 1",
     "print('x')", "x ! 2", "(" * 5000],
    ids=lambda condition: condition[:12],
)  # fmt: skip
def test_a_bad_condition_is_refused_with_the_fields_that_exist(condition):
    with pytest.raises(regot.RegotError, match=r"^where: .*x, y, z, class, Scan Angle$"):
        rows_where(CLOUD, condition, "where")


def test_a_condition_that_no_point_meets_is_refused():
    with pytest.raises(regot.RegotError, match="no point"):
        rows_where(CLOUD, "class == 3", "where")
