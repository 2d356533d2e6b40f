"""The cost of an F-16's step, against JSBSim's."""

from collections.abc import Iterator

from measure import Row, best_of, public_data, step_us, times_faster
from peers import jsbsim_f16


def rows() -> Iterator[Row]:
    peer, tables = jsbsim_f16.Simulation(), f"tables={public_data('tp1538')}"
    default, rk4, theirs = best_of(
        15,
        lambda: step_us("f16-doublet", "30s", tables),
        lambda: step_us("f16-doublet", "30s", tables, "integrator=rk4"),
        lambda: peer.step_us(2000),
    )
    name = "JSBSim F-16 step"
    yield Row("`f16-doublet`, tables, whole step", default, name, theirs, "µs", times_faster(15))
    yield Row("the same with `rk4`", rk4, name, theirs, "µs")
