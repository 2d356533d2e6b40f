"""The page shows the rig's real state, compared with the rig's own status, report and CSV."""

import json
import subprocess

import pytest
from harness.console import ask, until, wait_for_control
from harness.page import evaluate_in_module, read_csv, row_of, step_in_view
from playwright.sync_api import expect

COMMAND = "chassis.DamperCommand"
# Keeps the page busy for `delay` milliseconds at each message, and notes each survey's time.
SLOW_DOWN = """{
    const { set } = Object.getOwnPropertyDescriptor(WebSocket.prototype, "onmessage");
    Object.assign(window, { delay: 0, surveys: [] });
    Object.defineProperty(WebSocket.prototype, "onmessage", { set(hear) {
        set.call(this, hear && ((event) => {
            for (const until = performance.now() + delay; performance.now() < until; );
            if (event.data.includes?.('"event":"survey"')) surveys.push(JSON.parse(event.data).t);
            hear(event);
        }));
    } });
}"""


def inject(page, kind, **keys):
    page.get_by_role("tab", name="Control").click()
    page.locator("[name=kind]").select_option(kind)
    for key, value in keys.items():
        page.locator(f"#faults [name={key}]").fill(str(value))
    return page.get_by_role("button", name="Inject")


def is_grey(page):
    return "grayscale" in page.locator("main").evaluate("(it) => getComputedStyle(it).filter")


def test_a_slow_browser_skips_data_and_never_calls_old_data_live(serve, page, control, tmp_path):
    options = ["--for=forever", "--control", tmp_path / "socket", "--console", "127.0.0.1:0"]
    page.add_init_script(SLOW_DOWN)
    page.goto(serve("run", "pendulum", "--set=step=10ms", *options).url)
    expect(page.locator("#state")).to_have_text("running")
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 6})
    # The server has some 60 messages a second for it.
    page.evaluate("delay = 50")
    began = control("status")["t"]
    until(lambda: control("status")["t"] > began + 4)
    now = control("status")["t"]
    seen, t, age_ms = evaluate_in_module(
        page,
        "store",
        "[surveys.length, it.state.survey.t, performance.now() - it.state.surveyedAt]",
    )
    # The slack is for a loop that is catching up.
    assert now - t < age_ms / 1000 + 1
    until(lambda: page.evaluate("surveys.at(-1)") >= now)
    # Only what was on its way is older, however slow the machine is.
    assert sum(t < now for t in page.evaluate("surveys")[seen:]) <= 3

    page.evaluate("delay = 800")
    expect(page.locator("#alerts")).to_contain_text("s old")
    assert is_grey(page)
    page.evaluate("delay = 0")


@pytest.mark.parametrize("attached", [False, True], ids=["own", "attached"])
def test_a_crash_names_its_block_time_and_cause(serve, page, control, tmp_path, attached):
    drill = ["--set=drill.block=estimate", "--set=drill.at=0.4s", "--set=drill.fault=non-finite"]
    fixed = ["--clock=free", "--paused", "--for=forever", "--control", tmp_path / "socket"]
    report = ["--report", tmp_path / "report.json", "--console", "127.0.0.1:0"]
    rig = serve("run", "quarter-car", *drill, *fixed, *report)
    console = serve("console", tmp_path / "socket", "--listen", "127.0.0.1:0") if attached else rig
    page.goto(console.url)
    page.get_by_role("button", name="Resume", exact=True).click()
    expect(page.locator("#state")).to_have_text("failed")
    assert rig.process.wait() == 3
    [fault] = json.loads((tmp_path / "report.json").read_text())["faults"]
    words = f"estimate failed in step {fault['step']} (t = {fault['t']} s): {fault['cause']}"
    expect(page.locator(".alert.bad").first).to_contain_text(words.replace("`", ""))


def test_a_console_that_is_stopped_is_no_run_that_ended(hardloop, serve, page, control, tmp_path):
    command = [hardloop, "run", "quarter-car", "--for=forever", "--clock=free", "--paused"]
    with subprocess.Popen([*command, "--control", tmp_path / "socket"]) as rig:
        try:
            wait_for_control(tmp_path / "socket", rig)
            console = serve("console", tmp_path / "socket", "--listen", "127.0.0.1:0")
            page.goto(console.url)
            with console.client() as client:
                assert ask(client, "force", signal="road", value=0.01)["ok"]
            expect(page.locator("#forced")).to_contain_text("road")
            console.stop()
            expect(page.locator("#alerts")).to_contain_text("No connection")
            until(lambda: control.value("road") == 0)
            expect(page.locator("#forced")).to_be_hidden()
            expect(page.locator("#alerts")).not_to_contain_text("ended")
        finally:
            rig.kill()


def test_the_end_of_a_run_shows_its_final_figures(serve, page, tmp_path):
    options = ["--clock=free", "--paused", "--for=500ms", "--csv", tmp_path / "run.csv"]
    rig = serve("run", "quarter-car", *options, "--console", "127.0.0.1:0")
    page.goto(rig.url)
    page.get_by_role("tab", name="CAN").click()
    with rig.client() as client:
        ask(client, "step", count=480)
        expect(page.locator("#clock")).to_have_text("0.480 s")
        ask(client, "inject", fault={"kind": "drop", "message": COMMAND})
    page.get_by_role("button", name="Resume", exact=True).click()
    expect(page.locator("#state")).to_have_text("ended")
    rig.process.wait()
    last = read_csv(tmp_path / "run.csv")[-1]
    expect(page.locator("#clock")).to_have_text("0.500 s")
    shown = row_of(page, "tyre_force").locator(".number").inner_text()
    assert float(shown) == pytest.approx(last["tyre_force"], abs=0.06)
    assert is_grey(page)
    expect(page.locator("#can .badge").first).to_have_text("ended")
    expect(page.locator("#can")).not_to_contain_text("Hz")
    expect(page.locator(".alert.bad")).to_contain_text("cycle_time")
    page.get_by_role("tab", name="Control").click()
    expect(page.locator("#checks tr", has_text="cycle_time")).to_contain_text("failed at t = 0.48")


def test_a_fault_is_listed_once_and_is_on_or_off(open_rig, page, control):
    open_rig("quarter-car")
    faults = page.locator("#injected").get_by_title("Withdraw it")
    inject(page, "offset", signal="road", by=0.01).dblclick()
    expect(faults).to_have_count(1)
    inject(page, "offset", signal="road", by=0.01).click()
    expect(page.locator("#toast")).to_contain_text("already")
    assert control.value("road") == pytest.approx(0.01)
    expect(page.locator("#forced")).to_be_hidden()

    control("force", "road", 0.5)
    page.locator("#forced").get_by_title("Release it").click()
    until(lambda: control.value("road") == pytest.approx(0.01))

    inject(page, "stuck", signal="along", value=7).click()
    expect(faults).to_have_count(2)
    faults.filter(has_text="offset").click()
    expect(faults).to_contain_text(["stuck"])
    until(lambda: control.value("road") == pytest.approx(0))
    assert control.value("along") == 7
    control("release", "along")
    expect(page.locator("#injected")).to_be_hidden()

    inject(page, "drop", message=COMMAND, frames=3, probability=0.5).click()
    expect(faults).to_contain_text(["probability 0.5"])
    control("step", 300)
    expect(page.locator("#injected")).to_be_hidden()


def test_the_can_view_tells_a_force_and_a_flood_from_the_ecu(open_rig, page, control):
    open_rig("quarter-car")
    control("step", 100)
    sent = control.value(f"{COMMAND}.Damping")
    control("force", f"{COMMAND}.Damping", 12345)
    page.get_by_role("tab", name="CAN").click()
    row = page.locator("#can tr", has_text="DamperCommand")
    expect(row.locator(".marked .badge")).to_have_text("Forced to 12345")
    expect(row.locator(".marked .number")).to_have_text(f"{sent:g}")

    control("inject", "kind=flood", "bus=chassis", "id=2047", "load=0.1", "for=50ms")
    control("step", 100)
    flood = page.locator("#can tr", has_text="0x7FF")
    expect(flood.locator("td").nth(2)).to_have_text("flood")
    expect(flood.locator(".badge")).to_have_text("Injected")
    expect(row.locator("td").nth(2)).to_have_text("ECU")


def test_paused_plots_say_that_they_are_from_before_a_reset(open_rig, page, control):
    open_rig("quarter-car")
    step_in_view(page, control, "road", 100)
    page.get_by_role("button", name="Pause plots").click()
    expect(page.locator("#held")).to_be_hidden()
    control("param", "bump_height=0.03")
    control("reset")
    expect(page.locator("#held")).to_contain_text("before the reset")
    page.get_by_role("button", name="Resume plots").click()
    expect(page.locator("#held")).to_be_hidden()


def test_typing_outlasts_another_clients_change_and_an_error_ends(open_rig, page, control):
    open_rig("quarter-car")
    page.get_by_role("tab", name="Control").click()
    height = page.get_by_label("bump_height")
    height.fill("high")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_be_visible()
    height.fill("0.0")
    control("param", "speed=3")
    expect(page.locator("#parameters [name=speed]")).to_have_value("3")
    page.keyboard.type("30\n")
    until(lambda: control("list")["params"]["bump_height"] == 0.03)
    expect(page.get_by_role("button", name="Apply")).to_be_disabled()
    assert page.locator("#toast").is_hidden()


def test_a_refusal_says_where_a_given_token_comes_from(serve, tmp_path):
    token = "0123456789abcdef"
    (tmp_path / "token").write_text(token)
    guard = ["--console", "127.0.0.1:0", "--console-token-file", tmp_path / "token"]
    rig = serve("run", "pendulum", "--paused", *guard)
    status, words = rig.get("/")
    assert status == 401 and "--console-token-file" in words
    assert token not in words and "printed" not in words
    assert rig.get("/", {"authorization": f"bearer {token}"})[0] == 200


def test_chance_faults_and_single_withdrawals_replay(hardloop, serve, tmp_path):
    def run(name, seed):
        files = ["--record", tmp_path / f"{name}.mcap", f"--set=bus.chassis.log={tmp_path / name}"]
        fixed = ["--clock=free", "--paused", "--for=forever", "--console", "127.0.0.1:0"]
        rig = serve("run", "quarter-car", *fixed, *files, f"--set=seed={seed}")
        with rig.client() as client:
            drop = {"kind": "drop", "message": "chassis.CornerSensors", "probability": 0.25}
            for fault in [drop, {"kind": "offset", "signal": "road", "by": 0.01}]:
                assert ask(client, "inject", fault=fault)["ok"]
            ask(client, "force", signal="road", value=0.02)
            ask(client, "step", count=1000)
            assert ask(client, "unforce", signal="road")["ok"]
            ask(client, "step", count=1000)
            first, second = ask(client, "survey")["injected"]
            assert ask(client, "withdraw-fault", fault=first["id"])["ok"]
            ask(client, "step", count=500)
            survey = ask(client, "survey")
        assert rig.stop() == 0 and survey["injected"] == [second]
        [message] = [it for it in survey["buses"][0]["messages"] if it["name"] == "CornerSensors"]
        # 300 of 400 frames, with a standard deviation of 8.7, and then all 100.
        assert message["count"] == pytest.approx(400, abs=35)
        lines = [line.split() for line in (tmp_path / name).read_text().splitlines()]
        ids = [frame.split("#")[0] for _, _, frame, *_ in lines]
        return [it == message["id"][2:] for it in ids]

    assert run("a", 1) == run("b", 1) != run("c", 2)
    subprocess.run([hardloop, "replay", tmp_path / "a.mcap"], check=True, capture_output=True)
