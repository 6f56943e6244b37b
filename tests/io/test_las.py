"""LAS and LAZ against laspy, and the units that their CRS declares."""

import struct

import laspy
import numpy as np
import pyproj
import pytest
from laspy.vlrs.vlrlist import VLRList

import regot
from regot import Cloud, RegotError
from regot.geometry.poses import compose, move
from regot.io import check_units

FAR = compose(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([3e6, 5e6, 1]))
UTM, FEET, MIXED = "EPSG:32633", "EPSG:2263", "EPSG:32633+6360"


@pytest.fixture
def las(tmp_path):
    def save(name="a.las", point_format=3, crs=None, keys=None):
        header = laspy.LasHeader(point_format=point_format)
        header.scales = [0.001] * 3
        header.vlrs.append(laspy.VLR("maker", 7, "settings", b"\1\2\3"))
        header.add_extra_dim(laspy.ExtraBytesParams("gain", "u2", scales=[0.5], offsets=[1]))
        if crs:
            header.add_crs(pyproj.CRS(crs))
        if keys:
            entries = [1, 1, 0, len(keys), *(n for k, v in keys.items() for n in (k, 0, 1, v))]
            header.vlrs.append(
                laspy.VLR("LASF_Projection", 34735, "", np.array(entries, "<u2").tobytes())
            )
        data, rng = laspy.LasData(header), np.random.default_rng(0)
        data.x, data.y, data.z = rng.random((3, 50)) * 100
        for name_of in ("intensity", "classification", "gps_time", "gain"):
            data[name_of] = rng.integers(1, 30, 50)
        data.withheld = rng.integers(2, size=50)
        if header.point_format.has_waveform_packet:
            data.x_t = np.ones(50)
        if point_format >= 6:
            data.evlrs = VLRList([laspy.VLR("maker", 8, "log", b"\4\5")])
        data.write(tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("point_format", [1, 3, 6, 8, 10])
def test_a_moved_file_keeps_its_records(las, name, point_format):
    path = las(name, point_format, UTM)
    before, cloud = laspy.read(path), regot.read(path)
    for field, values in cloud.fields.items():
        assert np.array_equal(values, before[field])
    regot.write(path, cloud.transformed(FAR).with_field("residual", np.arange(50.0)))
    after = laspy.read(path)
    np.testing.assert_allclose(after.xyz, move(before.xyz, FAR), rtol=0, atol=1e-8)
    assert all(np.array_equal(before[f], after[f]) for f in cloud.fields.keys() - {"x_t", "y_t"})
    assert after.residual.tolist() == list(range(50))
    assert (after.header.version, after.point_format.id) == (before.header.version, point_format)
    assert after.header.parse_crs().to_epsg() == 32633
    assert after.vlrs.get_by_id("maker")[0].record_data == b"\1\2\3"
    assert point_format < 6 or after.evlrs[0].record_data == b"\4\5"
    np.testing.assert_allclose(after.header.maxs, after.xyz.max(axis=0))


def test_waveform_directions_turn(las):
    regot.write(path := las(point_format=4), regot.read(path).transformed(FAR))
    after = laspy.read(path)
    assert (after.x_t[0], after.y_t[0]) == (0, 1)


@pytest.mark.parametrize("source_format", [3, 6])
@pytest.mark.parametrize("target", ["old.las", "new.las", "b.ply"])
def test_a_cloud_takes_the_crs_of_another(las, tmp_path, source_format, target):
    if target == "b.ply":
        regot.write(tmp_path / target, Cloud(np.eye(3), crs=pyproj.CRS(UTM).to_wkt()))
    else:
        las(target, 3 if target == "old.las" else 6, UTM)
    path = las("a.las", source_format, FEET)
    regot.write(path, regot.read(path).with_crs(regot.read(tmp_path / target)))
    header = laspy.read(path).header
    assert {header.parse_crs(prefer).to_epsg() for prefer in (True, False)} == {32633}


def test_foreign_fields_go_to_standard_dimensions_where_they_fit(tmp_path):
    fields = {"Classification": [2, 6], "intensity": [0.25, 0.5], "GpsTime": [1.5, 2.5]}
    points = [[500_000.123, 5_000_000.456, 1], [500_001, 5_000_001, 2]]
    regot.write(tmp_path / "a.las", Cloud(points, fields=fields))
    found = laspy.read(tmp_path / "a.las")
    assert found.header.scales.tolist() == [0.001] * 3
    assert (list(found.classification), list(found.gps_time)) == ([2, 6], [1.5, 2.5])
    assert list(found.intensity_float64) == [0.25, 0.5]
    with pytest.raises(RegotError, match="stray points"):
        regot.write(tmp_path / "a.las", [[0, 0, 0], [1e7, 0, 0]])


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("offset", [100, 107])  # The counts of records and of points.
def test_a_boasting_header_is_refused(las, name, offset):
    data = bytearray((path := las(name)).read_bytes())
    struct.pack_into("<I", data, offset, 4_000_000_000)
    path.write_bytes(data)
    with pytest.raises(RegotError, match="declares 4,000,000,000"):
        regot.read(path)


def test_a_boasting_layer_is_refused_before_the_codec_allocates_it(las):
    header = laspy.read(path := las("a.laz", 6)).header
    data = bytearray(path.read_bytes())
    at = int.from_bytes(data[96:100], "little") + 8 + header.point_format.size + 4
    struct.pack_into("<I", data, at, 4_000_000_000)
    path.write_bytes(data)
    with pytest.raises(RegotError, match="compressed points are damaged"):
        regot.read(path)


def test_a_file_cut_between_records_is_refused(las):
    path = las()
    path.write_bytes(path.read_bytes()[: -laspy.read(path).point_format.size])
    with pytest.raises(RegotError, match="cut short"):
        regot.read(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"crs": "EPSG:4326"}, "degrees"),
        ({"keys": {1024: 2, 2048: 32767}}, "degrees"),
        ({"crs": FEET}, "US survey foot"),
        ({"crs": MIXED, "point_format": 6}, "that of z"),
        ({"keys": {1024: 1, 3072: 32633, 4099: 9002}}, "that of z"),
        ({"keys": {1024: 1, 3072: 32633, 3076: 9002}}, "the foot"),
        ({"keys": {1024: 1, 2048: 4326, 3072: 32767, 3076: 9002}}, "the foot"),
    ],
)
def test_units_that_cannot_be_registered_are_refused(las, source, message):
    clouds = regot.read(las("a.las", **source)), regot.read(las("b.las", crs=UTM))
    for pair in (clouds, clouds[::-1]):
        with pytest.raises(RegotError, match=f"{message}.*--ignore-units"):
            check_units(*pair, scaled=False)


def test_units_may_differ_for_a_similarity_or_be_unknown(las):
    feet, metres = regot.read(las("a.las", crs=FEET)), regot.read(las("b.las", crs=UTM))
    check_units(feet, metres, scaled=True)
    check_units(feet, regot.read(las("c.las")), scaled=False)
    check_units(feet, Cloud(np.eye(3), crs="not a CRS"), scaled=False)
    with pytest.raises(RegotError, match="that of z"):
        check_units(regot.read(las("d.las", 6, MIXED)), metres, scaled=True)


def test_a_table_declares_its_unit_in_its_header(tmp_path):
    def table(header):
        (tmp_path / "a.csv").write_text(f"{header}\n1,2,3\n")
        return regot.read(tmp_path / "a.csv")

    metres, millimetres = table("x_m,y_m,z_m"), table("X [mm],Y [mm],Z [mm]")
    for cloud, message in ((millimetres, "the mm"), (table("lat,lon,alt"), "degrees")):
        with pytest.raises(RegotError, match=message):
            check_units(cloud, metres, scaled=False)
    scaled = millimetres.transformed(np.diag([1e-3, 1e-3, 1e-3, 1]))
    check_units(scaled, metres, scaled=False)
    regot.write(tmp_path / "a.csv", scaled)
    assert (tmp_path / "a.csv").read_text().startswith("X,Y,Z\n")
