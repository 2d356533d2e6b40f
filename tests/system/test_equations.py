"""Plants that are written as equations, against SciPy's Radau and closed forms."""

import subprocess

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

VAN_DER_POL = """
params.mu = 1
state.x = { initial = 2, rate = "v" }
state.v = { initial = 0, rate = "mu * (1 - x^2) * v - x" }
"""
ROBERTSON = """
state.a = { initial = 1, rate = "back - slow" }
state.b = { initial = 0, rate = "slow - back - fast" }
state.c = { initial = 0, rate = "fast" }
expression = { slow = "0.04 * a", back = "1e4 * b * c", fast = "3e7 * b^2" }
"""
ORDERS = {"euler": 1, "heun": 2, "ab2": 2, "ab3": 3, "rosenbrock": 4, "rk4": 4}
EXPLICIT = [name for name in ORDERS if name != "rosenbrock"]
# The data of the built-in motor.
POLE_PAIRS, FLUX, LD, LQ, COLD_RESISTANCE = 4, 0.06, 0.25e-3, 0.4e-3, 0.03


@pytest.fixture
def attempt(hardloop, tmp_path):
    """Runs a model, or a built-in one, as the plant `p`. Gives the process and the CSV's rows."""

    def run(model, outputs, step, duration, plant=""):
        if not model.startswith("builtin:"):
            (tmp_path / "p.model.toml").write_text(f"format = 1\n{model}")
            model = "p.model.toml"
        columns = "".join(f'"{name}" = "p.{name}"\n' for name in outputs.split())
        (tmp_path / "rig.toml").write_text(
            f'format = 1\nstep = "{step}s"\nduration = "{duration}s"\n'
            f'[plant.p]\nmodel = "{model}"\n{plant}\n[output]\n{columns}'
        )
        command = [hardloop, "run", "rig.toml", "--clock=free", "--csv=run.csv"]
        (tmp_path / "run.csv").unlink(missing_ok=True)
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        if done.returncode:
            return done, None
        return done, np.loadtxt(tmp_path / "run.csv", delimiter=",", skiprows=1)

    return run


@pytest.fixture
def simulate(attempt):
    """The times and the columns of a run that must succeed."""

    def run(*arguments):
        done, rows = attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return rows[:, 0], rows[:, 1:]

    return run


def radau(rates, start, times, rtol=1e-9, atol=1e-12):
    span = times[0], times[-1]
    found = solve_ivp(lambda _, y: rates(*y), span, start, "Radau", times, rtol=rtol, atol=atol)
    assert found.success, found.message
    return found.y.T


def worst_error(name, ours, reference):
    """The largest error of any column, as a fraction of that column's peak."""
    errors = np.abs(ours - reference).max(axis=0) / np.abs(reference).max(axis=0)
    print(f"{name}: errors {errors}")
    return errors.max()


def van_der_pol(mu):
    return lambda x, v: [v, mu * v - mu * x * x * v - x]


def robertson(a, b, c):
    return [-0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b]


def test_van_der_pol_agrees_with_radau(simulate):
    times, ours = simulate(VAN_DER_POL, "x v", 0.01, 20)
    assert worst_error("mu = 1", ours, radau(van_der_pol(1), [2, 0], times)) < 1e-7


def test_stiff_van_der_pol_agrees_with_radau_through_two_jumps(simulate):
    times, ours = simulate(VAN_DER_POL, "x", 0.1, 1700, "params.mu = 1000")
    reference = radau(van_der_pol(1000), [2, 0], times, 1e-7, 1e-9)[:, :1]
    jumps, expected = (times[1:][np.diff(np.sign(x[:, 0])) != 0] for x in (ours, reference))
    print(f"mu = 1000: jumps at {jumps}, and at {expected} with Radau")
    assert len(expected) == 2 and jumps == pytest.approx(expected, abs=0.11)
    # A jump is far shorter than a step, so next to one only its time can be compared.
    is_away = np.abs(times[:, None] - expected).min(axis=1) > 2
    assert worst_error("mu = 1000", ours[is_away], reference[is_away]) < 1e-4


@pytest.mark.parametrize(("step", "duration"), [(0.001, 1), (0.1, 40), (60, 60_000)])
def test_robertson_agrees_with_radau_and_keeps_its_mass(simulate, step, duration):
    times, ours = simulate(ROBERTSON, "a b c", step, duration)
    reference = radau(robertson, [1, 0, 0], times, 1e-8, 1e-14)
    assert worst_error(f"Robertson at {step} s", ours, reference) < 1e-4
    assert ours.min() >= 0 and np.abs(ours.sum(axis=1) - 1).max() < 1e-11


@pytest.fixture(scope="module")
def two_seconds():
    return radau(van_der_pol(1), [2, 0], np.linspace(0, 2, 21), 1e-12, 1e-13)


@pytest.mark.parametrize(("integrator", "order"), ORDERS.items())
def test_each_integrator_shows_its_order(simulate, two_seconds, integrator, order):
    # Sub-steps would hide the order, and this tolerance asks for none.
    plant = "tolerance = 0.1" if integrator == "rosenbrock" else f'integrator = "{integrator}"'
    errors = []
    # At shorter steps, a method of fourth order is as exact as the reference.
    for count in (5, 10, 20) if order == 4 else (20, 40, 80):
        _, ours = simulate(VAN_DER_POL, "x v", 0.1 / count, 2, plant)
        errors.append(np.abs(ours[::count] - two_seconds).max())
    orders = -np.diff(np.log2(errors))
    print(f"{integrator}: errors {errors}, orders {orders}")
    assert orders == pytest.approx(order, abs=0.1)


def drive(torque, dc_voltage):
    """The rates of the built-in drive, with complex space vectors and the fluxes as states."""

    def rates(psi_d, psi_q, temperature, speed, weakening, integral_d, integral_q, setpoint):
        psi, current = complex(psi_d, psi_q), complex((psi_d - FLUX) / LD, psi_q / LQ)
        induced = 1j * POLE_PAIRS * speed * psi
        d = min(max(weakening, -237.5), 0)
        q = setpoint / (1.5 * POLE_PAIRS * (FLUX + (LD - LQ) * d))
        error = complex(d, np.sign(q) * min(abs(q), (250**2 - d**2) ** 0.5)) - current
        wanted = 2000 * complex(LD * error.real, LQ * error.imag) + induced
        wanted += complex(integral_d, integral_q)
        limit = dc_voltage / 3**0.5
        voltage = wanted if abs(wanted) <= limit else wanted * limit / abs(wanted)
        cut = voltage - wanted
        resistance = COLD_RESISTANCE * (1 + 0.00393 * (temperature - 20))
        psi_rate = voltage - resistance * current - induced
        air_gap_torque = 1.5 * POLE_PAIRS * (psi.conjugate() * current).imag
        weakening_rate = 400 * (0.95 * limit - abs(wanted))
        return [
            psi_rate.real,
            psi_rate.imag,
            (1.5 * resistance * abs(current) ** 2 - 15 * (temperature - 65)) / 800,
            (air_gap_torque - speed * (0.005 + 2e-5 * abs(speed))) / 0.05,
            # Radau has no limits, so a very fast lag stands for the one at zero.
            min(weakening_rate, -1e7 * weakening),
            COLD_RESISTANCE * (2000 * error.real + cut.real / LD),
            COLD_RESISTANCE * (2000 * error.imag + cut.imag / LQ),
            min(max(2000 * (torque - setpoint), -4000), 4000),
        ]

    return rates


def test_the_motor_drive_agrees_with_radau(simulate):
    """Full torque into field weakening, a dip of the DC voltage, and then braking."""
    plant = """inputs.torque_request = "if(t < 0.5995, 100, -60)"
               inputs.dc_voltage = "if(t < 0.4995, 350, 300)" """
    outputs = "motor.id motor.iq motor.temperature speed voltage voltage_limit"
    times, ours = simulate("builtin:motor-drive.model.toml", outputs, 0.001, 1, plant)
    states = np.array([[FLUX, 0, 65, 0, 0, 0, 0, 0]])
    for end, torque, dc_voltage in [(500, 100, 350), (600, 100, 300), (1000, -60, 300)]:
        span = times[len(states) - 1 : end + 1]
        states = np.vstack(
            [states, radau(drive(torque, dc_voltage), states[-1], span, 1e-8, 1e-8)[1:]]
        )
    psi_d, psi_q, temperature, speed = states.T[:4]
    reference = np.column_stack([(psi_d - FLUX) / LD, psi_q / LQ, temperature - 65, speed])
    assert worst_error("motor drive", ours[:, :4] - [0, 0, 65, 0], reference) < 1e-3
    assert ours[:, 0].min() < -100 and ours[-1, 0] == pytest.approx(0, abs=0.1)
    assert (ours[:, 4] == ours[:, 5]).any(), "the voltage limit was never reached"


# The motor at 3,000 rad/s electrical, with a winding that stays at 20 degC.
FAST_MOTOR = """inputs = { vd = -120, vq = 150, speed = 750 }
params = { start_temperature = 20, heat_capacity = 1e30 }
"""


def test_a_fast_motor_settles_to_its_currents_at_a_step_of_1_ms(simulate):
    times, ours = simulate("builtin:pmsm.model.toml", "id iq", 0.001, 0.3, FAST_MOTOR)
    impedance = np.array([[COLD_RESISTANCE, -3000 * LQ], [3000 * LD, COLD_RESISTANCE]])
    settled = np.linalg.solve(impedance, [-120, 150 - 3000 * FLUX])
    print(f"settled: {ours[-1]} for {settled}, errors {ours[-1] / settled - 1}")
    assert ours[-1] == pytest.approx(settled, rel=1e-9)
    exact = [settled - expm(-impedance / [[LD], [LQ]] * t) @ settled for t in times]
    assert worst_error("fast motor", ours, np.array(exact)) < 3e-3


@pytest.mark.parametrize("integrator", EXPLICIT)
@pytest.mark.parametrize("speed", ["750", '"min(1000 * t, 750)"'])
def test_an_explicit_method_never_passes_with_a_fast_motor(attempt, integrator, speed):
    plant = FAST_MOTOR.replace("750", speed) + f'integrator = "{integrator}"'
    done, _ = attempt("builtin:pmsm.model.toml", "id iq", 0.001, 1, plant)
    assert done.returncode in (2, 3), done.stdout
    assert integrator in done.stderr and "step" in done.stderr


@pytest.mark.parametrize(("integrator", "step"), [("rosenbrock", 1e-3), ("ab3", 1e-4)])
def test_a_recording_replays_bit_for_bit_from_each_segment(hardloop, tmp_path, integrator, step):
    def output(*arguments):
        done = subprocess.run([hardloop, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    options = [f"--set=plant.drive.integrator={integrator}", f"--set=step={step}s", "--clock=free"]
    # The free clock can be 4,096 steps ahead of the disk, so a shorter run might have one segment.
    options += [f"--for={10_000 * step}s", f"--segment={2000 * step}s", "--set=brake_at=9"]
    output("run", "motor-drive", *options, "--record=all", "--csv=run.csv")
    segments = sorted((tmp_path / "all").iterdir())
    assert len(segments) >= 2
    for segment in segments:
        assert "agree in every bit" in output("replay", segment, "--csv=again.csv")
    whole, again = ((tmp_path / name).read_text().splitlines() for name in ("run.csv", "again.csv"))
    assert again[-1] == whole[-1] and len(again) < len(whole)
