"""Recordings, small screens and touch, compared with the rig's own CSV and values."""

import subprocess

import numpy as np
import pytest
from harness.console import until
from harness.page import evaluate_in_module, pixels, read_csv, step_in_view, while_driving
from playwright.sync_api import expect

ASPHALT = [62, 70, 84]
# The texts that reach out of their card, or out of the window.
OVERFLOWING = """() => [...document.querySelectorAll("header *, nav *, .card *")].filter((it) => {
    const box = it.getBoundingClientRect();
    const edge = it.closest(".card")?.getBoundingClientRect().right ?? innerWidth;
    return box.width > 0 && box.right > Math.min(edge, innerWidth) + 1;
}).map((it) => it.textContent)"""


def touch(page, *paths):
    """Moves a finger along each path, all at once, and returns a function that lifts them."""
    session = page.context.new_cdp_session(page)
    for k, places in enumerate(zip(*paths, strict=True)):
        points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
        kind = "touchMove" if k else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    return lambda: session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def stroke(locator, start, end):
    """A path between two places, each given as shares of an element's width and height."""
    box = locator.bounding_box()
    places = np.linspace(start, end, 8) * [box["width"], box["height"]] + [box["x"], box["y"]]
    return places.tolist()


def test_a_read_only_recording_has_its_whole_track_and_follows_the_slider(
    hardloop, serve, page, tmp_path
):
    files = ["--record", tmp_path / "run.mcap", "--csv", tmp_path / "run.csv"]
    command = [hardloop, "run", "f16-doublet", "--clock=free", "--for=4s", *files]
    subprocess.run(command, check=True, capture_output=True)
    rows = read_csv(tmp_path / "run.csv")
    options = ["--listen", "127.0.0.1:0", "--read-only"]
    page.goto(serve("console", tmp_path / "run.mcap", *options).url)
    until(lambda: evaluate_in_module(page, "track", "it.track.recorded?.isComplete"))
    [leg] = evaluate_in_module(page, "track", "it.track.recorded.legs")
    flown = 0.3048 * np.c_[rows["north_ft"], -rows["east_ft"], rows["h_ft"]]
    assert np.array([point["position"] for point in leg]) == pytest.approx(flown)

    slider, state = page.locator("#seek"), page.locator("#state")
    expect(state).to_have_text("paused")
    start, *_, end = stroke(slider, (0.98, 0.5), (0.5, 0.5))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    step = int(slider.input_value())
    assert 0.4 < step / len(rows) < 0.6
    there = pytest.approx(flown[step], abs=1e-5)
    until(lambda: evaluate_in_module(page, "track", "it.track.now.position") == there)
    page.mouse.up()

    # A drag that ends where it began brings no `change`.
    page.mouse.down()
    page.mouse.move(*start)
    page.mouse.move(*end)
    page.mouse.up()
    page.get_by_role("button", name="Play").click()
    expect(slider).to_have_value(str(len(rows) - 1))


def test_every_view_fits_from_768_pixels_up(open_rig, page, control):
    open_rig("f16")
    control("step", 70)
    control("force", "avionics.Controls.Elevator", 1)
    for width, height in [(768, 1024), (1024, 768), (1440, 900)]:
        page.set_viewport_size({"width": width, "height": height})
        page.reload()
        expect(page.locator("#state")).to_have_text("paused")
        assert page.locator("#signals").is_visible() == (width == 1440)
        for _ in range(2):
            for tab in reversed(page.get_by_role("tab").all()):
                tab.click()
                expect(tab).to_have_attribute("aria-selected", "true")
                assert page.evaluate(OVERFLOWING) == [], (width, tab.inner_text())
            # Its labels have 11 pixels at a size of 380 by 280.
            box = page.locator("#instruments canvas").bounding_box()
            assert 11 * min(box["width"] / 380, box["height"] / 280) >= 10
            page.locator("#fold").click()


def test_fingers_move_a_lever_scroll_and_zoom(open_rig, new_page, control):
    page = new_page(768, 700, has_touch=True)
    open_rig("f16", page=page)

    def pull():
        lift = touch(page, stroke(page.locator(".travel").first, (0.5, 0.5), (1.05, 0.5)))
        page.wait_for_timeout(400)
        pitch = control.value("pilot.pitch")
        lift()
        return pitch == 1

    while_driving(page, pull)
    page.keyboard.press("Escape")

    touch(page, stroke(page.locator("#scene"), (0.3, 0.9), (0.3, 0.1)))()
    until(lambda: page.locator("main").evaluate("(it) => it.scrollTop") > 50)

    page.get_by_role("tab", name="Plots").click()
    plot, span = (
        page.locator(".plot canvas").first,
        evaluate_in_module(page, "timebase", "it.timebase.span"),
    )
    expect(page.locator("#scene")).to_be_hidden()
    touch(page, stroke(plot, (0.4, 0.5), (0.3, 0.5)), stroke(plot, (0.6, 0.5), (0.7, 0.5)))()
    until(
        lambda: (
            evaluate_in_module(page, "timebase", "it.timebase.span")
            == pytest.approx(span / 2, rel=0.05)
        )
    )


def test_the_road_stays_when_the_camera_does_not_follow(open_rig, page, control):
    open_rig("full-car")
    scene = page.locator("#scene canvas")
    step_in_view(page, control, "car.chassis.local_velocity.x", 1)
    road = until(lambda: pixels(scene, ASPHALT) > 2000 and pixels(scene, ASPHALT))
    page.get_by_role("button", name="Follow").click()
    step = control("step", 750)["step"]
    assert control.value("x") > 25
    until(lambda: evaluate_in_module(page, "store", "it.state.pose.step") == step)
    # A page that showed the old picture until now would pass too soon.
    scene.evaluate("(it) => (it.width = it.width)")
    scene.hover()
    page.mouse.wheel(0, 1)
    until(lambda: pixels(scene, ASPHALT) > 0.8 * road)
