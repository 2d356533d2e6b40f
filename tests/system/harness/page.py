"""Reading and working the console's page in a browser."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Locator, Page, expect

from .console import TIMEOUT_SECONDS, until

expect.set_options(timeout=1000 * TIMEOUT_SECONDS)

# How many pixels of a canvas are near a colour.
COUNT_PIXELS = """(canvas, colour) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
        count += colour.every((part, k) => Math.abs(data[at + k] - part) < 14);
    }
    return count;
}"""
# The time of a signal's last sample on the page, or 0 if that is no number.
LAST_SAMPLE = """async (name) => {
    const { signalOf } = await import("/store.js");
    const series = (await import("/series.js")).series.get(signalOf(name));
    return Number.isFinite(series?.at(Infinity)) ? series.end : 0;
}"""
FIRST_TRACE, BAND, SKY = [76, 194, 255], [72, 49, 68], [47, 122, 198]
FLAG = [255, 107, 107]
# A plot's margins, in pixels.
LEFT, RIGHT = 58, 12


def pixels(locator: Locator, colour: list[int]) -> int:
    return int(locator.evaluate(COUNT_PIXELS, colour))


def row_of(page: Page, name: str) -> Locator:
    page.get_by_label("Search signals").fill(name)
    return page.locator(f'.signal[data-name="{name}"]')


def evaluate_in_module(page: Page, module: str, expression: str) -> Any:
    """The value of an expression of `it`, which is one of the page's modules."""
    script = f"async () => {{ const it = await import('/{module}.js'); return {expression}; }}"
    return page.evaluate(script)


def read_csv(path: Path) -> Any:
    return np.genfromtxt(path, delimiter=",", names=True)


def step_in_view(page: Page, control: Callable[..., Any], signal: str, steps: int) -> None:
    """Steps a paused rig to this count, and waits until the page has the signal's last sample."""
    # Steps that come before the console has subscribed bring no sample.
    until(lambda: control("step", 1) and page.evaluate(LAST_SAMPLE, signal))
    # The rows of one larger stride could be thinned.
    while (status := control("status"))["step"] < steps:
        t = control("step", min(250, steps - status["step"]))["t"]
        until(lambda t=t: page.evaluate(LAST_SAMPLE, signal) >= t)  # type: ignore[misc]


def while_driving(page: Page, condition: Callable[[], object]) -> None:
    """Waits for a condition. A machine that stalls for 1 s loses the controls, so it takes them."""

    def holds() -> bool:
        if page.get_by_role("button", name="Take control").count():
            page.get_by_role("button", name="Take control").click()
            page.locator("#drive.engaged, #drive-notice:not(:empty)").first.wait_for()
        return bool(page.locator("#drive.engaged").count() and condition())

    until(holds)


def steps_while(
    control: Callable[..., Any], condition: Callable[[], object], count: int
) -> Callable[[], bool]:
    """For `while_driving`: computes so many steps, in strides that each begin with a condition."""
    goal = control("status")["step"] + count
    return lambda: bool(condition() and control("step", 50)["step"] >= goal)


def hold_key(page: Page, key: str, condition: Callable[[], object]) -> None:
    def holds() -> object:
        page.keyboard.down(key)
        return condition()

    while_driving(page, holds)
