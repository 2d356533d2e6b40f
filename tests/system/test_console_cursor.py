"""The plots' cursor reads real samples, compared with the rig's own CSV."""

import re

import pytest
from harness.console import until
from harness.page import LAST_SAMPLE, LEFT, RIGHT, read_csv, row_of, step_in_view
from playwright.sync_api import expect

RIG = """format = 1
step = "{step}"
output.wave = "1000 * sin(97 * t)"
output.nothing = "1.5e-33 * sin(t)"
console.plots = ["wave", "nothing"]"""
NOTE_LABELS = """{
    const { fillText } = CanvasRenderingContext2D.prototype;
    window.labels = new Set();
    CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
        labels.add(text);
        fillText.call(this, text, ...place);
    };
}"""


@pytest.fixture
def open_wave(open_rig, tmp_path):
    def start(step="1ms"):
        (tmp_path / "rig.toml").write_text(RIG.format(step=step))
        return open_rig(tmp_path / "rig.toml", "--csv", tmp_path / "run.csv")

    return start


def point_at(page, share):
    """Moves the cursor across the first plot. Returns the time and the reading that it gives."""
    box = page.locator(".plot canvas").first.bounding_box()
    page.mouse.move(box["x"] + LEFT + share * (box["width"] - LEFT - RIGHT), box["y"] + 30)
    t = re.search(r"cursor at (\S+) s", page.locator("#readout").inner_text())[1]
    return float(t), page.locator(".trace .number").first.inner_text()


@pytest.mark.parametrize(("step", "seconds"), [("1ms", 1e-3), ("400Hz", 2.5e-3)])
def test_the_cursor_names_the_step_that_it_reads(open_wave, page, control, tmp_path, step, seconds):
    rig = open_wave(step)
    step_in_view(page, control, "wave", round(1 / seconds))
    readings = [point_at(page, 0.05 + k / 317) for k in range(14)]
    assert point_at(page, 0.5)[1] == "–"
    rig.stop()
    rows = read_csv(tmp_path / "run.csv")
    for t, shown in readings:
        row = rows[round(t / seconds)]
        assert row["t"] == pytest.approx(t, abs=1e-9)
        assert float(shown) == pytest.approx(row["wave"], abs=0.06)


def test_thinned_samples_are_marked_and_bound_the_true_value(open_wave, page, control, tmp_path):
    rig = open_wave()
    step_in_view(page, control, "wave", 1)
    control("step", 100_000)
    until(lambda: page.evaluate(LAST_SAMPLE, "wave") > 100)
    page.reload()
    until(lambda: page.evaluate(LAST_SAMPLE, "wave") > 100)
    readings = []
    for k in range(1, 12):
        readings.append(point_at(page, k / 12.3))
        assert page.locator(".thinned").first.is_visible() == (" to " in readings[-1][1])
    rig.stop()
    rows = read_csv(tmp_path / "run.csv")
    assert any(" to " in shown for _, shown in readings)
    for t, shown in readings:
        bounds = [float(it) for it in shown.split(" to ")]
        assert bounds[0] - 0.06 <= rows[round(1000 * t)]["wave"] <= bounds[-1] + 0.06


def test_zoom_keeps_the_point_under_the_cursor(open_wave, page, control):
    open_wave()
    step_in_view(page, control, "wave", 10)
    before = point_at(page, 0.3)[0]
    page.mouse.wheel(0, -800)
    expect(page.locator("#readout")).not_to_contain_text("10 s ·")
    assert point_at(page, 0.3)[0] == pytest.approx(before, abs=0.03), "within a pixel"


def test_a_second_click_keeps_a_plot_and_rounding_errors_get_no_axis(open_wave, page, control):
    page.add_init_script(NOTE_LABELS)
    open_wave()
    row_of(page, "wave").get_by_text("wave").click()
    expect(page.locator(".trace[data-name=wave]")).to_have_count(1)
    step_in_view(page, control, "nothing", 200)
    until(lambda: page.evaluate("labels.has('500')"))
    assert not [label for label in page.evaluate("[...labels]") if "e-" in label]
