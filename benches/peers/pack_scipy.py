"""The equations of rigs/battery-pack.model.toml in NumPy, for SciPy's integrators."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp

Array = NDArray[np.float64]

INPUTS = ["load", "coolant", "negative", "precharge", "positive"]
OUTPUTS = ["current", "voltage", "charge", "max_temperature"]

SPREAD = 0.02
OCV = (
    np.array([-0.05, 0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.05]),
    np.array([2.0, 3.0, 3.35, 3.45, 3.55, 3.66, 3.81, 3.99, 4.2, 4.6]),
)
TEMPERATURES = np.array([-20.0, 0, 20, 40, 60])
# The resistance against the temperature, at charges of 0, 0.3 and 1.
EMPTY = np.array([8.0, 3.4, 1.7, 1.1, 0.9]) / 1e3
LOW = np.array([5.6, 2.4, 1.2, 0.8, 0.7]) / 1e3
FULL = np.array([5.0, 2.1, 1.1, 0.7, 0.6]) / 1e3
CHARGES = np.array([0, 0.3, 1])
IS_EMPTY, IS_FULL = np.array([1.0, 0, 0]), np.array([0, 0, 1.0])


class Pack:
    """Its state is the charges, the polarisations, the temperatures and the link's voltage."""

    def __init__(self, cells: int = 96, charge: float = 0.7, temperature: float = 25) -> None:
        number, ones = np.arange(1, cells + 1), np.ones(cells)
        self.cells = cells
        self.charge_per_amp = -1 / (50 * 3600 * (1 + SPREAD * np.sin(2.4 * number)))
        self.resistance_factor = 1 + 3 * SPREAD * np.cos(1.7 * number)
        charges = charge + SPREAD / 2 * np.sin(0.9 * number)
        self.initial = np.concatenate([charges, 0 * ones, temperature * ones, [0]])

    def split(self, state: Array) -> tuple[Array, Array, Array]:
        n = self.cells
        return state[:n], state[n : 2 * n], state[2 * n : -1]

    def circuit(self, state: Array, inputs: list[float]) -> tuple[float, float, Array]:
        """The current, the pack's voltage and each cell's resistance."""
        charge, polarisation, temperature = self.split(state)
        resistance = self.resistance_factor * (
            np.interp(temperature, TEMPERATURES, LOW)
            + np.interp(temperature, TEMPERATURES, EMPTY - LOW)
            * np.interp(charge, CHARGES, IS_EMPTY)
            + np.interp(temperature, TEMPERATURES, FULL - LOW) * np.interp(charge, CHARGES, IS_FULL)
        )
        emf, internal = (np.interp(charge, *OCV) - polarisation).sum(), resistance.sum()
        _, _, negative, precharge, positive = inputs
        conductance = negative * (positive / 0.001 + precharge / 100)
        current = (emf - state[-1]) / (internal + 1 / conductance) if conductance else 0.0
        return current, emf - internal * current, resistance

    def rates(self, _: float, state: Array, inputs: list[float]) -> Array:
        _charge, polarisation, temperature = self.split(state)
        load, coolant, link = inputs[0], inputs[1], float(state[-1])
        current, _voltage, resistance = self.circuit(state, inputs)
        heat = current * (resistance * current + polarisation) + 2 * (coolant - temperature)
        conducted = 1.5 * (temperature[1:] - temperature[:-1])
        heat[:-1] += conducted
        heat[1:] -= conducted
        volts = link / self.cells
        drawn = load * max(0, min(volts - 1.5, 1, 2 * (5 - volts)))
        return np.concatenate(
            (
                current * self.charge_per_amp,
                (0.0006 * current - polarisation) / 12,
                heat / 900,
                [(current - drawn - link / 20e3) / 0.0005],
            )
        )

    def outputs(self, state: Array, inputs: list[float]) -> list[float]:
        charge, _, temperature = self.split(state)
        return [*self.circuit(state, inputs)[:2], charge.sum() / self.cells, temperature.max()]

    def drive(self, inputs: Array, step: float, **options: Any) -> Iterator[list[float]]:
        """The outputs after each step, with a row of `inputs` held over each."""
        state = self.initial
        for held in inputs.tolist():
            state = solve_ivp(self.rates, (0, step), state, args=(held,), **options).y[:, -1]
            yield self.outputs(state, held)
