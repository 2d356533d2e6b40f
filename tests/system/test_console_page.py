"""The console's page in headless Chromium. Each effect is read from the rig's control socket."""

import os
import signal
import subprocess

import pytest
from harness.console import until, wait_for_control
from harness.page import (
    BAND,
    FIRST_TRACE,
    FLAG,
    LAST_SAMPLE,
    SKY,
    hold_key,
    pixels,
    row_of,
    steps_while,
    while_driving,
)
from playwright.sync_api import expect

# A canvas's picture once the page has drawn the pose, or null if it has none.
PICTURE = """async (canvas) => {
    if (!(await import("/store.js")).state.pose) return null;
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    return canvas.toDataURL();
}"""


def test_a_signal_is_found_plotted_and_read_at_the_cursor(open_rig, page, control):
    open_rig("quarter-car")
    row_of(page, "along").get_by_text("along").click()
    plot = page.locator(".plot").first
    expect(plot.locator(".trace")).to_have_attribute("data-name", "along")
    assert pixels(plot.locator("canvas"), FIRST_TRACE) == 0
    # Steps that come before the console has subscribed bring no sample.
    until(lambda: control("step", 1) and page.evaluate(LAST_SAMPLE, "along"))
    control("step", 1200 - control("status")["step"])
    expect(plot.locator(".number")).to_have_text("0.5000")
    control("step", 3800)
    until(lambda: page.evaluate(LAST_SAMPLE, "along") == pytest.approx(5))
    until(lambda: pixels(plot.locator("canvas"), FIRST_TRACE) > 20)
    until(lambda: pixels(page.locator(".plot:has([data-name=tyre_force]) canvas"), BAND) > 0)

    page.get_by_role("button", name="Pause plots").click()
    page.get_by_title("Zoom in").click()
    expect(page.locator("#readout")).to_have_text("5 s")
    control("reset")
    plot.locator("canvas").hover(position={"x": 70, "y": 30})
    expect(page.locator("#readout")).to_contain_text("cursor at 2.6")
    expect(plot.locator(".number")).to_have_text("1")


def test_a_forced_signal_is_marked_and_moves_the_plant(open_rig, page, control):
    open_rig("quarter-car")
    resting = control.value("car.body.position.z")
    row = row_of(page, "road")
    row.hover()
    row.get_by_role("button", name="Force").click()
    page.get_by_label("Value", exact=True).fill("0.05")
    page.keyboard.press("Enter")
    expect(page.locator("#forced")).to_contain_text("road = 0.05")
    expect(row).to_contain_class("is-forced")
    expect(page.locator(".trace[data-name=road] .badge")).to_be_visible()
    control("step", 4000)
    assert control.value("car.body.position.z") - resting == pytest.approx(0.05, abs=0.002)
    page.get_by_role("button", name="Release all").click()
    expect(page.locator("#forced")).to_be_hidden()
    assert control.value("road") == pytest.approx(0)


def test_an_injected_fault_reaches_the_bus_and_the_checks(open_rig, page, control):
    open_rig("quarter-car")
    control("step", 200)
    page.get_by_role("tab", name="Control").click()
    verdict = page.locator("#checks tr", has_text="cycle_time").locator(".badge")
    expect(verdict).to_have_text("held")
    page.locator("[name=kind]").select_option("drop")
    page.locator("[name=message]").fill("chassis.DamperCommand")
    page.get_by_role("button", name="Inject").click()
    expect(page.locator("#injected")).to_contain_text("drop: message chassis.DamperCommand")
    control("step", 200)
    assert control.value("chassis.DamperCommand.timed_out") == 1
    expect(verdict).to_have_text("failed")

    page.get_by_role("tab", name="CAN").click()
    expect(page.locator("#can tr", has_text="DamperCommand")).to_contain_text("timeouts 1")
    expect(page.locator("#can tr", has_text="CornerSensors")).to_contain_text("200 Hz")
    page.get_by_role("button", name="Withdraw all").click()
    expect(page.locator("#injected")).to_be_hidden()
    control("step", 20)
    assert control.value("chassis.DamperCommand.timed_out") == 0


def test_step_resume_pause_reset_and_a_parameter(open_rig, page, control):
    open_rig("quarter-car")
    page.get_by_role("button", name="Step", exact=True).click()
    until(lambda: control("status")["step"] == 1)
    page.get_by_role("tab", name="Timing").click()
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("button", name="Pause", exact=True).click()
    until(lambda: control("status")["state"] == "paused")
    observer = page.get_by_text("estimate", exact=True)
    expect(page.locator("#timing tr", has=observer)).to_contain_text("%")
    page.get_by_role("button", name="Reset", exact=True).click()
    until(lambda: control("status")["t"] == 0)

    page.get_by_role("tab", name="Control").click()
    page.get_by_label("bump_height").fill("high")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("bump_height")
    page.get_by_label("bump_height").fill("0.03")
    page.keyboard.press("Enter")
    until(lambda: control("list")["params"]["bump_height"] == 0.03)
    control("step", 1200)
    assert control.value("road") == pytest.approx(0.03)


def test_the_f16_is_flown_by_keyboard(open_rig, page, control):
    open_rig("f16")
    instruments = page.locator("#instruments canvas")
    level = until(lambda: pixels(instruments, SKY))

    hold_key(
        page, "ArrowDown", steps_while(control, lambda: control.value("pilot.pitch") == 1, 900)
    )
    assert control.value("jet.pitch") > 15 and control.value("jet.load_factor") > 1.5
    until(lambda: pixels(instruments, SKY) > 1.2 * level)
    page.keyboard.up("ArrowDown")

    stick = ["pilot.pitch", "pilot.roll"]
    rolling = steps_while(control, lambda: [control.value(it) for it in stick] == [0, 0.6], 600)
    hold_key(page, "ArrowRight", rolling)
    assert control.value("jet.roll") > 30
    expect(page.locator("#forced")).to_contain_text("pilot.roll")
    page.keyboard.press("Escape")
    expect(page.locator("#forced")).to_be_hidden()
    assert control.value("pilot.roll") == 0


def test_the_f16_is_flown_over_a_link_and_flagged_without_it(open_rig, page, control):
    open_rig("f16-computer")
    instruments, alerts = page.locator("#instruments canvas"), page.locator("#alerts")
    expect(alerts).to_contain_text("radio has brought no sample")
    until(lambda: pixels(instruments, FLAG))
    control("step", 100)
    page.reload()
    until(lambda: pixels(instruments, SKY))
    expect(alerts).not_to_contain_text("radio")

    rolling = steps_while(control, lambda: control.value("pilot.roll") == 0.6, 500)
    hold_key(page, "ArrowRight", rolling)
    assert control.value("radio.jet.roll") > 20

    control("force", "radio.timed_out", 1)
    expect(alerts).to_contain_text("radio is down")
    until(lambda: pixels(instruments, FLAG) and not pixels(instruments, SKY))


def test_the_labels_of_an_axis_differ(open_rig, page):
    open_rig("pendulum")
    scale = "async (it) => (await import('/format.js')).scaleOf(...it)"
    assert page.evaluate(scale, [[0, 0.5, 1], 0.5]) == {"labels": ["0", "0.5", "1.0"], "origin": ""}
    assert page.evaluate(scale, [[-807.091234, -807.091232], 2e-6]) == {
        "labels": ["+0", "+2e-6"],
        "origin": "-807.091234",
    }


def test_the_car_is_driven_by_game_pad(open_rig, page, control):
    page.add_init_script("""navigator.getGamepads = () => [{
        connected: true, axes: [-0.54, 0], buttons: { 7: { value: 1 } } }]""")
    open_rig("full-car")

    def follows_the_pad():
        return [control.value(it) for it in ["driver.throttle", "steering"]] == pytest.approx(
            [1, 1]
        )

    while_driving(page, steps_while(control, follows_the_pad, 250))
    assert control.value("yaw") > 0.05 and control.value("speed") > 11
    expect(page.locator("#map")).to_be_visible()


def test_markup_in_a_users_names_stays_text(open_rig, page, control, tmp_path):
    markup = "<img src=x onerror=document.title='run'><b>bold</b>"
    (tmp_path / "bus.dbc").write_text(
        f'BU_: A\nBO_ 1 Message: 1 A\n SG_ Value : 0|8@1+ (1,0) [0|0] "{markup}" A\n'
        f'CM_ BO_ 1 "{markup}";\nVAL_ 1 Value 0 "{markup}";\n'
    )
    (tmp_path / "rig.toml").write_text(f"""format = 1
        description = "{markup}"
        params.text = "{markup}"
        bus.b = {{ interface = "virtual", dbc = "bus.dbc", send.Message.every = "1ms" }}
        check."holds {markup}".always = "t < 1"
        output."{markup}" = {{ value = "2 * t", unit = "{markup}" }}""")
    open_rig(tmp_path / "rig.toml")
    control("step", 10)
    control("force", markup, 1)
    for view, places in {
        "Overview": ["#header", "#signals", "#plots", "#forced"],
        "CAN": ["#can"],
        "Control": ["#checks"],
    }.items():
        page.get_by_role("tab", name=view).click()
        for place in places:
            expect(page.locator(place)).to_contain_text(markup)
    assert page.locator("b, img:not([src='icon.svg'])").count() == 0
    assert page.title() != "run"


def test_read_only_with_a_token_shows_the_rig_and_no_way_to_change_it(serve, page, tmp_path):
    (tmp_path / "token").write_text("0123456789abcdef")
    guards = ["--console-read-only", "--console-token-file", tmp_path / "token"]
    rig = serve("run", "f16", "--paused", "--console", "127.0.0.1:0", *guards)
    assert page.goto(rig.url).status == 401
    page.goto(f"{rig.url}?token=0123456789abcdef")
    expect(page).to_have_url(rig.url)
    page.reload()
    expect(page.locator("#state")).to_have_text("paused")
    expect(page.locator("#read-only")).to_be_visible()
    for name in ["Resume", "Reset", "Take control"]:
        expect(page.get_by_role("button", name=name, exact=True)).to_be_disabled()

    rig.stop()
    (tmp_path / "token").write_text("fedcba9876543210")
    serve("run", "f16", "--paused", "--console", f"127.0.0.1:{rig.port}", *guards)
    expect(page.locator("#alerts")).to_contain_text("another token")


def test_an_attached_page_goes_stale_and_follows_the_next_run(hardloop, serve, page, tmp_path):
    def daemon(rig):
        command = [hardloop, "run", rig, "--for=forever", "--control", tmp_path / "socket"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for_control(tmp_path / "socket", process)
        return process

    state = page.locator("#state")
    rig = daemon("four-bar-observer")
    try:
        console = serve("console", tmp_path / "socket", "--listen", "127.0.0.1:0")
        page.goto(console.url)
        until(lambda: pixels(page.locator(".plot canvas").first, FIRST_TRACE))
        os.kill(rig.pid, signal.SIGSTOP)
        expect(page.locator("#alerts")).to_contain_text("stale")
        os.kill(rig.pid, signal.SIGCONT)
        expect(state).to_have_text("running")

        rig.terminate()
        rig.wait()
        expect(state).to_have_text("ended")
        console.process.kill()
        console.process.wait()
        rig = daemon("skyhook-ecu")
        console = serve("console", tmp_path / "socket", "--listen", f"127.0.0.1:{console.port}")
        expect(page.locator("#alerts")).to_contain_text("another token")
        page.goto(console.url)
        expect(page.locator("h1")).to_have_text("skyhook-ecu")
        expect(state).to_have_text("running")
    finally:
        rig.kill()
        rig.wait()


def test_a_recording_opens_on_its_plots(hardloop, serve, page, tmp_path):
    record = ["--clock=free", "--for=3s", "--record", tmp_path / "run.mcap"]
    subprocess.run([hardloop, "run", "quarter-car", *record], check=True, capture_output=True)
    page.goto(serve("console", tmp_path / "run.mcap", "--listen", "127.0.0.1:0").url)
    expect(page.locator("#clock")).to_have_text("3.000 s")
    until(lambda: pixels(page.locator(".plot canvas").first, FIRST_TRACE))
    page.get_by_label("Position in the recording").fill("1200")
    expect(page.locator("#clock")).to_have_text("1.200 s")
    expect(page.locator(".trace[data-name=road] .number")).to_have_text("0.1000")


@pytest.mark.parametrize("rig", ["andrews", "car-rig", "flyball", "lattice", "f16-doublet"])
def test_a_built_in_rig_opens_on_plots_and_a_moving_figure(open_rig, page, control, rig):
    open_rig(rig)
    scene = page.locator("#scene canvas")
    before = until(lambda: scene.evaluate(PICTURE))
    control("step", 2000)
    until(lambda: scene.evaluate(PICTURE) != before)
    until(lambda: pixels(page.locator(".plot canvas").first, FIRST_TRACE))
