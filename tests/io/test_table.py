import subprocess
import sys

import numpy as np
import pytest

import regot
from regot import RegotError
from regot.io import read_picks

POINTS = [[1.5, 2.25, -3], [4, 5.5, 6], [7.125, 8, 9]]
ROWS = "1.5 2.25 -3\n4 5.5 6\n7.125 8 9\n"
COMMAS, GERMAN = ROWS.replace(" ", ","), ROWS.replace(" ", ";").replace(".", ",")
TABLES = {
    "spaces": ROWS,
    "aligned": "  1.5    2.25  -3 \n  4      5.5    6 \n  7.125  8      9 ",
    "tabs": ROWS.replace(" ", "\t"),
    "padded tabs": ROWS.replace(" ", "\t\t"),
    "commas and spaces": ROWS.replace(" ", " , "),
    "semicolons": ROWS.replace(" ", "; "),
    "excel": "\ufeffX;Y;Z\r\n" + GERMAN.replace("\n", "\r\n") + ";;\r\n",
    "old mac": ROWS.replace("\n", "\r"),
    "separator hint": "sep=;\nx;y;z\n" + GERMAN,
    "decimal commas and spaces": ROWS.replace(".", ","),
    "quoted decimal commas": '"x","y","z"\n"1,5","2,25",-3\n4,"5,5",6\n"7,125",8,9\n',
    "title with numbers": "Scan 4 of 12, site 7\n\n" + ROWS,
    "title of three words": "Exported point cloud\n" + ROWS,
    "title with axes": "x and y are in metres\n" + ROWS,
    "padded title": "Site 4,,\nDate,2024,5\n,,\nx,y,z\n" + COMMAS,
    "comments": "# one\n// two\n" + ROWS.replace("\n", "\n# 1 2 3\n\n", 1),
    "count": "3\n" + ROWS,
    "cloudcompare": "//X Y Z\n3\n" + ROWS,
    "units": "X (m) Y (m) Z (m)\n" + ROWS,
    "units in names": "pos_x_m,pos_y_m,pos_z_m\n" + COMMAS,
    "long name for z": "East,North,GPS height\n" + COMMAS,
    "row of units": "x,y,z\nm,m,m\n" + COMMAS,
    "last delimiter": "x,y,z,\n" + COMMAS.replace("\n", ",\n"),
    "first column empty": "".join(f",{line}\n" for line in COMMAS.split()),
    "survey": "ID,Northing,Easting,Elevation [m]\nA,2.25,1.5,-3\nB,5.5,4,6\n#C,8,7.125,9\n",
    "pandas": ",z,y,x\n0,-3,2.25,1.5\n1,6,5.5,4\n2,9,8,7.125\n",
    "notes": 'x,y,z,note\n1.5,2.25,-3,"a, ""b"""\n4,5.5,6,\n7.125,8,9,"two\nlines"\n',
    "names with numbers": "x\ty\tz\tname\n" + ROWS.replace(" ", "\t").replace("\n", "\tPeg 4\n"),
    "tagged": "".join(f"v {line}\n" for line in ROWS.splitlines()),
    "minus signs": ROWS.replace("-", "−"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("kind", TABLES)
def test_tables_read_as_people_save_them_and_are_written_back(saved, kind):
    cloud = regot.read(path := saved(TABLES[kind]))
    assert cloud.points.tolist() == POINTS
    regot.write(path, cloud.with_field("residual", [0.5, 1, 2]))
    back = regot.read(path)
    assert back.points.tolist() == POINTS and back.fields["residual"].tolist() == [0.5, 1, 2]
    assert sorted(back.comments) == sorted(cloud.comments)
    for name, values in cloud.fields.items():
        np.testing.assert_equal(back.fields[name].tolist(), values.tolist())


def test_a_table_keeps_its_layout_and_its_bytes(saved):
    content = b"H\xf6he\r\nNr;Y;X;Z;Code\r\n007;2,5;1,5;3,0;M\xfcller\r\n008;5,5;4,5;6,0;b\r\n"
    path = saved(content)
    regot.write(path, regot.read(path))
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 0 0\n1 0 0\n0 1\n0 0 1\n", "line 3 holds 2 values, not 3"),
        ("0 1\n0 0 0\n1 0 0\n0 0 1\n", "line 1 holds 2 values"),
        ("1 oops 3\n" + ROWS, "line 1 has 'oops'"),
        ("x,y,z\n" + COMMAS + "1,,3\n", "line 5 has nothing in column 2"),
        (GERMAN + "1.234;2;3\n", "line 4 has '1.234'"),
        ("x,y,z\n1,5,2,5,3,5\n", "names 3 columns"),
        ("5\n" + ROWS, "line 1 declares 5 points, and 3 follow"),
        ("A 1 2 3\nB 4 5 6\n", "point IDs .*--columns id,x,y,z"),
        ("1 1.5 2 3\n2 4.5 5 6\n5 1 1 1\n", "point IDs .*--columns id,x,y,z"),
        ("x,y,z,x\n1,2,3,4\n", "2 columns called x"),
        ("time,x,range\n1,2,3\n", "names time, x, range, but not both"),
        ('x,y,z,n\n1,2,3,"a\n4,5,6,b\n', "line 2 has an unmatched quote"),
        ("x,y,z\n#DIV/0!,2,3\n" + COMMAS, "line 2 has '#DIV/0!'"),
        ("id,x,y\nA,1,2\nB,3,4\nTotal,4,6\n", "last row is a 'Total'"),
        ("x y z\n", "no row of two or more numbers"),
        (ROWS.encode("utf-16"), "UTF-16"),
        (ROWS + "\0\0\0", "line 4 is not text"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(RegotError, match=f"table.txt: .*{message}"):
        regot.read(saved(content))


def test_columns_name_what_a_header_does_not(saved):
    cloud = regot.read(saved("7 2 1 3 a\n8 5 4 6 b\n"), columns="id, y, x, z")
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert {k: v.tolist() for k, v in cloud.fields.items()} == {
        "id": [7, 8],
        "column_5": ["a", "b"],
    }
    for columns in ("a,b,c", "a,b,c,x,y,z", [0, 1, 2]):
        with pytest.raises(RegotError, match="columns"):
            regot.read(saved(ROWS), columns)


def test_grouped_digits_are_read_where_they_cannot_be_decimals(saved):
    assert regot.read(saved("1.234,5;5.819.822;3,5\n")).points.tolist() == [[1234.5, 5819822, 3.5]]


def test_spaces_may_group_the_digits_of_cells_between_tabs(saved):
    assert regot.read(saved("1 234.5\t5 819.5\t3\n")).points.tolist() == [[1234.5, 5819.5, 3]]


def test_normals_with_a_word_among_them_are_fields(saved):
    assert regot.read(saved("x,y,z,nx,ny,nz\n1,2,3,0,1,none\n")).normals is None


@pytest.mark.parametrize("name", ["a.xyz", "a.npy"])
def test_points_that_look_numbered_are_written_with_names(tmp_path, name):
    points = np.column_stack([np.arange(9), np.sin(range(9)), np.cos(range(9))])
    regot.write(tmp_path / name, points)
    assert np.array_equal(regot.read(tmp_path / name).points, points)


def test_unnamed_unit_vectors_are_normals_and_bytes_are_colours(saved):
    cloud = regot.read(saved("5.5 2 3 10 20 30 0.6 0.8 0\n4 5 6 0 255 7 0 0 1\n"))
    assert cloud.normals.tolist() == [[0.6, 0.8, 0], [0, 0, 1]]
    assert cloud.fields["green"].tolist() == [20, 255]


def test_a_column_may_change_its_kind_far_below_the_sample(saved):
    rows = (
        "x,y,z,a,b,t\n"
        + "1.50000000000000000000000000000000000000000,2,3,1,1,1\n" * 12_000
        + f"1,2,3,0.5,kerb,{2**60 + 1}\n"
    )
    fields = regot.read(saved(rows)).fields
    assert [fields[name][-1] for name in "abt"] == [0.5, "kerb", 2**60 + 1]
    with pytest.raises(RegotError, match="line 12003 "):
        regot.read(saved(rows + "1,2\n"))


def test_pts_keeps_its_scans(saved):
    content = "2\n1.5 2.0 3.0 -5 1 2 3\n0.5 5.0 6.0 -6 4 5 6\n1\n7.0 8.0 9.0 -7 7 8 9\n"
    cloud = regot.read(path := saved(content, "a.pts"))
    assert list(cloud.fields) == ["intensity", "red", "green", "blue"]
    regot.write(path, cloud)
    assert path.read_text() == content


@pytest.mark.parametrize(
    "content",
    [
        "1 2 3 4 5 6\n7 8 9 1 2 3\n",
        "P1,1,2,3,4,5,6\nP2,7,8,9,1,2,3\n",
        "n;sx;sy;sz;tx;ty;tz\n1;1,0;2;3;4;5;6\n2;7;8;9;1;2;3\n",
        "x,y,z,x,y,z\n1,2,3,4,5,6\n7,8,9,1,2,3\n",
        "target_x,source_x,target_y,source_y,target_z,source_z\n4,1,5,2,6,3\n1,7,2,8,3,9\n",
    ],
)
def test_picks_are_read_by_the_same_rules(saved, content):
    source, target = read_picks(saved(content))
    assert (source.tolist(), target.tolist()) == ([[1, 2, 3], [7, 8, 9]], [[4, 5, 6], [1, 2, 3]])


def test_picks_need_two_points_a_row(saved):
    assert np.shape(read_picks(saved("1 2 3 4\n5 6 7 8\n"))) == (2, 2, 2)
    with pytest.raises(RegotError, match="3 columns of numbers"):
        read_picks(saved(ROWS))


def test_small_files_load_no_heavy_library(saved, data):
    code = """import regot, sys
for path in sys.argv[1:]: regot.read(path)
assert not {'scipy', 'numba', 'laspy', 'pyproj', 'open3d'} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code, saved(ROWS), data / "scan_a.ply"], check=True)
