"""One driver at a time, compared with the values and the forces that the rig itself reports."""

import pytest
from harness.console import ask, until
from harness.page import hold_key, while_driving
from playwright.sync_api import expect

RIG = """format = 1
expression = { stick = "0.4 + 0 * t", pedal = "3 + 0 * t", other = "t" }
console.drive.stick = { signal = "stick", keys = ["left", "right"] }
console.drive.pedal = { signal = "pedal", keys = "w", stays = true }"""


@pytest.fixture
def rig(open_rig, tmp_path):
    (tmp_path / "rig.toml").write_text(RIG)
    return open_rig(tmp_path / "rig.toml")


def forced(control):
    return [signal["name"] for signal in control("list")["signals"] if signal["forced"]]


@pytest.mark.parametrize("attached", [False, True], ids=["same console", "another console"])
def test_a_second_page_is_refused(rig, page, new_page, serve, control, tmp_path, attached):
    console = serve("console", tmp_path / "socket", "--listen", "127.0.0.1:0") if attached else rig
    second = new_page()
    second.goto(console.url)

    def is_refused():
        second.get_by_role("button", name="Take control").click()
        second.locator("#drive.engaged, #drive-notice:has-text('not have')").first.wait_for()
        is_engaged = second.locator("#drive.engaged").count()
        second.keyboard.press("Escape")
        return not is_engaged

    hold_key(page, "ArrowRight", lambda: is_refused() and control.value("stick") == 1)
    expect(second.locator("#drive-notice")).to_contain_text("someone else has control")
    page.keyboard.press("Escape")
    hold_key(second, "ArrowLeft", lambda: control.value("stick") == -1)


def test_taking_over_moves_nothing_and_letting_go_restores_a_force(rig, page, control):
    control("force", "stick", -0.5)
    # Half a second of the requests that the page's controls send.
    turns = iter(range(12))
    while_driving(page, lambda: "pedal" in forced(control) and next(turns, None) is None)
    assert (control.value("stick"), control.value("pedal")) == (-0.5, 3)
    hold_key(page, "ArrowRight", lambda: control.value("stick") == 1)
    page.keyboard.press("Escape")
    until(lambda: forced(control) == ["stick"] and control.value("stick") == -0.5)


@pytest.mark.parametrize("releaser", ["page", "socket"])
def test_release_all_holds(rig, page, control, releaser):
    control("force", "stick", -0.5)
    hold_key(page, "ArrowRight", lambda: control.value("stick") == 1)
    if releaser == "page":
        page.get_by_role("button", name="Release all").click()
    else:
        control("release")
    expect(page.locator("#drive-notice")).to_contain_text("does not have control")
    expect(page.get_by_role("button", name="Take control")).to_be_visible()
    until(lambda: forced(control) == [])
    assert control.value("stick") == 0.4


def test_a_driver_that_fell_silent_is_told_and_gets_nothing_back(rig, page, control):
    hold_key(page, "ArrowRight", lambda: control.value("stick") == 1)
    page.evaluate("for (const end = performance.now() + 2500; performance.now() < end; );")
    expect(page.locator("#drive-notice")).to_contain_text("does not have control")
    until(lambda: forced(control) == [])
    with rig.client() as client:
        assert not ask(client, "drive", values={"stick": 1}, continues=True)["ok"]
    assert forced(control) == []


def test_the_controls_show_on_every_tab_and_say_who_has_the_keys(rig, page, control):
    for tab in page.get_by_role("tab").all():
        tab.click()
        expect(page.locator(".drive-input").first).to_be_in_viewport()

    def says_so():
        page.get_by_label("Search signals").focus()
        page.keyboard.press("w")
        return "text box has the keys" in page.locator("#drive-notice").inner_text()

    while_driving(page, says_so)
    assert control.value("pedal") == 3
