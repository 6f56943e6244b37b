"""Coordinates are taken where a file says that they are, and never on a doubtful guess."""

import numpy as np
import pytest

import regot
from regot import RegotError
from regot.io import read_picks

RNG = np.random.default_rng(0)
POINTS = (RNG.normal(size=(60, 3)) * [30, 20, 2]).round(3)
COUNT = np.arange(len(POINTS))
UNIT = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)


@pytest.fixture
def table(tmp_path):
    def save(*columns, header="", name="a.csv", delimiter=","):
        rows = np.column_stack(columns)
        if name.endswith(".npy"):
            np.save(tmp_path / name, rows)
        else:
            np.savetxt(tmp_path / name, rows, "%.9g", delimiter, header=header, comments="")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "header",
    [
        "intensity,Points:0,Points:1,Points:2",
        "time,px,py,pz",
        "# time,px,py,pz",
        "id,X,Y,Z_NAVD88",
        "id,X_UTM33N,Y_UTM33N,Elev_ft",
        "id,PosX,PosY,PosZ",
        "stamp,field.x,field.y,field.z",
        "id,position[0],position[1],position[2]",
        ",0,1,2",
        ",V1,V2,V3",
    ],
)
def test_a_header_that_says_where_the_axes_are_is_read(table, header):
    assert np.array_equal(regot.read(table(COUNT, POINTS, header=header)).points, POINTS)


@pytest.mark.parametrize("header", ["0,1,2", "V1,V2,V3", "col_0,col_1,col_2"])
def test_numbers_for_the_columns_are_no_point(table, header):
    assert np.array_equal(regot.read(table(POINTS, header=header)).points, POINTS)


@pytest.mark.parametrize(
    ("header", "delimiter"),
    [
        ("gain,u,v,w", ","),
        ("gain u v w", " "),
        ("# gain u v w", " "),
        ("gain,range,azimuth,elevation", ","),
        ("id,x,y,NAP", ","),
        ("id,x,y,z_error", ","),
        ("id,X,Y,VALUE", ","),
        ("pointid,POINT_X,POINT_Y,grid_code", ","),
        ("id,x,y,", ","),
        ("GPS height,x,y,geoid height", ","),
        ("0,1,2,3", ","),
    ],
)
def test_a_header_that_leaves_doubt_is_refused_until_columns_are_named(table, header, delimiter):
    points = POINTS.round() if header == "0,1,2,3" else POINTS
    path = table(COUNT % 7, points, header=header, delimiter=delimiter)
    with pytest.raises(RegotError, match="--columns"):
        regot.read(path)
    assert np.array_equal(regot.read(path, "a,x,y,z").points[-60:], points)


def test_a_plane_cloud_may_have_fields_that_are_no_heights(table, tmp_path):
    assert regot.read(table(POINTS, COUNT, header="x,y,intensity,Point ID")).dim == 2
    assert regot.read(table(POINTS, header="x,y,gain"), "x,y,gain").dim == 2
    np.save(tmp_path / "a.npy", np.rec.fromarrays(POINTS.T, names="x,y,NAP"))
    with pytest.raises(RegotError, match="'NAP' that could be the height"):
        regot.read(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["a.csv", "a.npy", "a.pts"])
@pytest.mark.parametrize(
    "columns",
    [
        (RNG.permutation(60) + 1, POINTS),
        (RNG.permutation(60), POINTS.round()),
        (RNG.permutation(900)[:60], POINTS[:, :2]),
        (COUNT % 4, POINTS),
        (COUNT, POINTS[:, :2], COUNT % 5, COUNT, COUNT),
        (COUNT // 10, COUNT % 10, POINTS),
        (COUNT / 10 + 0.05, POINTS),
        (RNG.random((60, 60)),),
        (POINTS.T,),
        (POINTS, np.tile([1, 0, 0], (60, 1))),
        (POINTS, np.abs(UNIT)),
    ],
)
def test_unnamed_columns_that_may_be_something_else_are_refused(table, columns, name):
    with pytest.raises(RegotError, match="--columns"):
        regot.read(table(*columns, name=name))


@pytest.mark.parametrize(
    "columns",
    [
        (POINTS, COUNT),
        (POINTS.round(), COUNT % 9),
        (COUNT % 10, COUNT // 10, POINTS[:, 2]),
        (COUNT % 10, COUNT // 10, POINTS[:, 2], UNIT),
        (POINTS[POINTS[:, 0].argsort()], RNG.integers(256, size=(60, 3))),
        (POINTS, RNG.random((60, 3))),
    ],
)
def test_ordinary_unnamed_columns_are_read(table, columns):
    assert np.allclose(regot.read(table(*columns)).points, np.column_stack(columns)[:, :3])


def test_an_extension_may_say_what_follows_the_point(table, tmp_path):
    up = np.tile([0, 0, 1], (60, 1))
    for name, part in (("a.xyzn", lambda c: c.normals), ("a.xyzrgb", regot.Cloud.colours)):
        cloud = regot.read(table(POINTS, up, name=name, delimiter=" "))
        regot.write(tmp_path / name, regot.Cloud(cloud.points, cloud.normals, None, cloud.fields))
        assert np.array_equal(part(cloud), up)
        assert np.array_equal(np.loadtxt(tmp_path / name), np.column_stack([POINTS, up]))


@pytest.mark.parametrize("origin", ["xllcorner 10\nyllcorner 20", "XLLCENTER 11\nYLLCENTER 21"])
def test_a_raster_is_the_centres_of_its_cells(tmp_path, origin):
    head = f"ncols 3\nnrows 2\n{origin}\ncellsize 2\nNODATA_value -1\n"
    (path := tmp_path / "dem.asc").write_text(head + "1 2\n-1 4 5 6\n")
    expected = [[11, 23, 1], [13, 23, 2], [15, 23, np.nan], [11, 21, 4], [13, 21, 5], [15, 21, 6]]
    np.testing.assert_equal(regot.read(path).points, expected)
    for content in (head + "1 2 3\n", "DSAA\n3 2\n0 1\n0 1\n0 1\n1 2 3\n4 5 6\n"):
        path.write_text(content)
        with pytest.raises(RegotError, match=r"cut short|raster"):
            regot.read(path)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("width", [3, 4, 5, 6])
def test_a_sweep_is_read_in_its_own_width(data, tmp_path, width, shuffled):
    points = regot.read(data / "scan_a.ply").points[:6000]
    points = RNG.permutation(points) if shuffled else points
    extra = [RNG.integers(256, size=6000), np.arange(6000) % 32, RNG.random(6000)]
    np.column_stack([points, *extra])[:, :width].astype("<f4").tofile(path := tmp_path / "a.bin")
    if width == 6:
        with pytest.raises(RegotError, match=r"6 numbers a point.*--columns"):
            regot.read(path)
    else:
        assert np.array_equal(regot.read(path).points, points)


def test_a_nuscenes_name_means_five_columns(tmp_path):
    regot.write(path := tmp_path / "a.pcd.bin", regot.Cloud(POINTS[:4], fields={"ring": COUNT[:4]}))
    assert path.stat().st_size == 4 * 5 * 4
    assert regot.read(path).fields["ring"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("y1,x1,z1,y2,x2,z2", [1, 0, 2, 4, 3, 5]),
        ("x2,y2,z2,x1,y1,z1", [3, 4, 5, 0, 1, 2]),
        ("tx,ty,tz,sx,sy,sz", [3, 4, 5, 0, 1, 2]),
        ("xs,xt,ys,yt,zs,zt", [0, 3, 1, 4, 2, 5]),
        ("N,E,H,N,E,H", [1, 0, 2, 4, 3, 5]),
        ("FixedX,FixedY,FixedZ,MovingX,MovingY,MovingZ", [3, 4, 5, 0, 1, 2]),
        ("to_x,to_y,to_z,from_x,from_y,from_z,error", [3, 4, 5, 0, 1, 2, 0]),
    ],
)
def test_picks_follow_their_header(table, header, order):
    pairs = np.column_stack([POINTS, UNIT.round(3)])
    assert np.array_equal(np.hstack(read_picks(table(pairs[:, order], header=header))), pairs)


@pytest.mark.parametrize("header", ["", "x,y,z,u,v,w", "target0,target1,target2,src0,src1,src2"])
def test_picks_in_an_unknown_order_are_refused(table, header):
    with pytest.raises(RegotError, match="in the source and then in the target"):
        read_picks(table(POINTS, UNIT, *[UNIT[:, 0]] * (not header), header=header))
