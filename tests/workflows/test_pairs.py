import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regot import RegotError
from regot.running.folder import file_stem, write_results
from regot.workflows.pairs import read_pairs


def read(folder, text):
    (folder / "pairs.csv").write_bytes(text.encode())
    return read_pairs(folder / "pairs.csv")


@pytest.mark.parametrize(
    "text",
    [
        "name,source,target,tolerance\né,s/a.ply,b.ply,0.5\n",
        "\ufeffName;Source;Target;Tolerance\r\né;s\\a.ply;b.ply;0,5\r\n;;;\r\n",
        "From source to target\n\ntarget\tname\tnote\ttolerance\tsource\nb.ply\té\t\t.5\ts/a.ply",
        'sep=,\n"name", "source", "target", "tolerance",\n"é", "s/a.ply", b.ply ,"0,5",\n',
        "name  source  target  tolerance\né   s/a.ply b.ply  5e-1\n",
        "name,source,target,tolerance,init\né,s/a.ply,b.ply,0.5,auto\n# the end\n",
        "name,source,target,tolerance\né,s/a.ply,b.ply,0.5\nname,source,target,tolerance\n",
    ],
)
def test_a_file_reads_as_people_save_it(tmp_path, text):
    (pair,) = read(tmp_path, text)
    assert (pair.name, pair.tolerance, pair.fault) == ("é", 0.5, "")
    assert pair.paths() == [str(tmp_path / "s/a.ply"), str(tmp_path / "b.ply")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a.ply,b.ply\n", "has no header"),
        ("source,target\n\n", "lists no pairs"),
        ("source,target,source\na,b,c\n", "two source columns"),
        ("name,source,target\nx,a,b\n\nx,c,d\n", "lines 2 and 4 are both named 'x'"),
        ('source,target\n"a,b\nc,d\n', "line 2 is not CSV"),
    ],
)
def test_a_file_that_is_no_list_of_pairs_is_refused(tmp_path, text, cause):
    with pytest.raises(RegotError, match=f"pairs.csv: .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a", "has no target"),
        ("a,b,1,2", "more cells"),
        ("a,b,-1", "tolerance '-1'"),
        ("a,b,nan", "tolerance 'nan'"),
        ('a,b,"1,500"', "tolerance '1,500'"),
        ("a\0,b", "damaged path"),
    ],
)
def test_a_bad_row_is_that_rows_fault_alone(tmp_path, row, cause):
    bad, good = read(tmp_path, f"source,target,tolerance\n{row}\nc,d\n")
    with pytest.raises(RegotError, match=f"line 2 .*{cause}"):
        bad.check()
    assert not good.fault


def test_rows_with_no_name_get_distinct_ones(tmp_path):
    pairs = read(tmp_path, "name,source,target\n,x/a.ply,b.ply\n,y/a.ply,b.ply\na_to_b_2,c,d\n")
    assert [pair.name for pair in pairs] == ["a_to_b", "a_to_b_3", "a_to_b_2"]


@settings(derandomize=True, database=None)
@given(st.text(min_size=1, max_size=300), st.text(min_size=1))
def test_two_names_never_share_a_file(name, other):
    names = {name, other, name.upper(), name.lower(), file_stem(name), name + "\n", name + "."}
    stems = {file_stem(each).lower() for each in names}
    assert len(stems) == len(names)
    assert all(stem.replace("-", "").replace("~", "").replace("_", "").isalnum() for stem in stems)
    assert all(stem.isascii() and len(stem) <= 100 for stem in stems)


def test_file_names_are_those_of_stored_folders():
    assert file_stem("room_2") == "room_2"
    assert file_stem("abc ") != "abc"
    assert file_stem("con").startswith("con~")
    assert file_stem("A") == "A~559aead08264d579"


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "+1", "-a", "@x", "\t=1", "'=1+1", 'a,"b"\n', -1.5, True, None]
    write_results(tmp_path, ["value", "other"], ({"value": cell} for cell in cells))
    with (tmp_path / "results.csv").open(newline="") as file:
        written = [row["value"] for row in csv.DictReader(file)]
    assert written == [f"'{cell}" for cell in cells[:6]] + [cells[6], "-1.5", "true", ""]
