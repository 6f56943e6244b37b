"""The report, in a real browser."""

import io
import json

import numpy as np
from PIL import Image
from simulate import scan_pair

import regot
from regot.geometry.poses import compose
from regot.visual.report import write_report

SHOWN = "plot => plot.data.filter(trace => trace.visible).map(trace => trace.name)"


def picture(page):
    return np.asarray(
        Image.open(io.BytesIO(page.locator("#views").screenshot())).convert("RGB"), int
    )


def orange_and_blue(page):
    red, _, blue = picture(page).T
    return (red > blue + 80).sum(), (blue > red + 80).sum()


def press(page, label):
    page.locator(".updatemenu-button", has_text=label).click()
    return page.locator("#views .plotly-graph-div").evaluate(SHOWN)


def test_the_report_leads_with_the_verdict_and_its_views_turn(cli, tmp_path, open_page):
    source, target = tmp_path / "<img src=x>&é.ply", tmp_path / "b.ply"
    for path, points in zip((source, target), scan_pair(1, "object", 1500), strict=False):
        regot.write(path, points)  # Few, as the browser may draw with no graphics card.
    run = cli("align", source, target, "--json", "--report", tmp_path / "page.html")
    result, page = json.loads(run.stdout), open_page(tmp_path / "page.html")
    first = page.locator("section").first.inner_text()
    assert first.startswith("ok ")
    assert source.name in first
    assert result["reason"] in first
    assert page.locator("#convergence .point").count() > 1
    assert page.locator("#histogram .point").count() > 10

    assert min(orange_and_blue(page)) > 1000
    still = picture(page)
    page.mouse.move(600, 450)
    page.mouse.down()
    page.mouse.move(800, 450, steps=3)
    page.mouse.up()
    assert (picture(page) != still).any(axis=2).sum() > 5000
    assert "residual" in press(page, "Residuals")
    assert press(page, "Before") == ["target", "source"]

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    page.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert np.loadtxt(copied.splitlines()).tolist() == result["transform"]


def test_a_failed_pose_in_two_dimensions_at_map_coordinates(tmp_path, open_page):
    source, target, _ = scan_pair(0, "floorplan", 1000)
    source, target = source + 5e6, target + 5e6
    source[::9] = np.nan
    result = regot.evaluate(source, target, compose(np.eye(2), 60.0))
    write_report(tmp_path / "page.html", source, target, result)
    page = open_page(tmp_path / "page.html")
    assert page.locator(".badge").inner_text() == "failed"
    assert "x − 5000000" in page.locator("#views").inner_text()
    assert min(orange_and_blue(page)) > 300
    assert press(page, "Residuals") == ["residual"]


def test_a_rival_pose_is_offered_and_the_largest_page_is_under_10_mb(tmp_path, open_page):
    clouds = np.random.default_rng(0).normal(size=(2, 200_000, 3))
    source, target = clouds / np.linalg.norm(clouds, axis=2, keepdims=True) * [4, 2, 1]
    source = source[:, [1, 2, 0]] + 3
    result = regot.align(source, target)
    write_report(tmp_path / "large.html", source, target, result)
    assert (tmp_path / "large.html").stat().st_size < 10e6
    write_report(tmp_path / "page.html", source[:500], target[:500], result)
    page = open_page(tmp_path / "page.html")
    assert page.locator(".matrix").count() == 2
    assert press(page, "Rival pose") == ["target", "source"]
