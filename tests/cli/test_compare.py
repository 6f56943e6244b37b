from workflows.scans import results, write_pairs

import regot


def test_a_sweep_prints_a_table_and_draws_its_report(tmp_path, cli, open_page, data):
    (tmp_path / "shapes").mkdir()
    (tmp_path / "shapes/<b>horn.obj").symlink_to(data / "shapes/horn.obj")
    options = "--matchers", "gaussian,auto", "--trials", 2, "--points", 300, "--noise", "0,0.01"
    run = cli("compare", tmp_path / "shapes", "-o", tmp_path / "out", *options)
    assert run.returncode == 0
    rows = results(tmp_path / "out")
    assert len(rows) == 12
    right = sum(row["right"] == "true" for row in rows if row["matcher"] == "auto")
    assert run.stdout.splitlines()[3].split()[:3] == ["auto", "align", f"{right}/4"]
    page = open_page(tmp_path / "out/report.html")
    assert page.locator("#scores tbody tr").count() == 3
    assert page.get_by_text("success against noise").count() == 2
    assert page.get_by_text("success against the starting angle").count() == 2
    assert page.locator("#worst .plotly-graph-div").count() == 1  # Both end on one pose.
    assert "<b>horn.obj" in page.locator("#worst .note").first.inner_text()


def test_a_matchers_label_stays_text_in_the_plots(tmp_path, open_page, data):
    label = '<a href="x">nn</a> & co'
    pairs = [("plan", *(data / f"floorplan_{end}" for end in ("a.csv", "b.csv", "a_to_b.txt")))]
    pairs = write_pairs(tmp_path, pairs, "name,source,target,truth")
    page = open_page(regot.compare(pairs, tmp_path / "out", matchers={label: "nn"}).report)
    assert page.locator(".legendtext").first.text_content() == label


def test_pairs_with_no_truths_are_one_line_and_status_2(tmp_path, cli):
    run = cli("compare", write_pairs(tmp_path, [("a", "b", "c")]), "-o", tmp_path / "out")
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert "no truth column" in run.stderr
