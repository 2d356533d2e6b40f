//! Models of states and expressions, with no bodies.

mod mistakes;
mod stiffness;

use hardloop::{
    input::{Node, Scope, Source},
    signal::{Snapshot, Span},
};
use hardloop_core::dynamics::Model;
use hardloop_models::multibody;

use crate::{allocations, support::assert_near};

/// A started model, with a step of 1 ms.
pub struct Plant(Box<dyn Model>, Vec<f64>);

impl Plant {
    /// The first of `files` is the model, and `keys` are more keys of its section.
    fn from_files(files: &[(&str, &str)], keys: &str) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let format = if name.ends_with("toml") {
                "format = 1\n"
            } else {
                ""
            };
            std::fs::write(folder.path().join(name), format!("{format}{text}")).unwrap();
        }
        let section = format!("model = {:?}\n{keys}", folder.path().join(files[0].0));
        let section = Node::parse(&Source::inline("rig.toml", &section)).unwrap();
        let step = Span::from_millis(1);
        let mut model = multibody::load(&section, &Scope::new(), &mut crate::files::loader(), step)
            .map_err(|error| error.to_string())?;
        let inputs: Vec<f64> = model.inputs().iter().map(|input| input.default).collect();
        match model.start(&inputs) {
            Ok(()) => Ok(Self(model, inputs)),
            Err(fault) => Err(model.explain(fault).unwrap()),
        }
    }

    fn load(text: &str, keys: &str) -> Result<Self, String> {
        Self::from_files(&[("m.toml", text)], keys)
    }

    fn new(text: &str) -> Self {
        Self::load(text, "").unwrap()
    }

    fn try_run(&mut self, steps: u32) -> Result<&mut Self, String> {
        match (0..steps).try_for_each(|_| self.0.step(&self.1)) {
            Ok(()) => Ok(self),
            Err(fault) => Err(self.0.explain(fault).unwrap()),
        }
    }

    fn run(&mut self, steps: u32) -> &mut Self {
        self.try_run(steps).unwrap()
    }

    fn get(&mut self, output: &str) -> f64 {
        let index = self.0.request_output(output).expect(output).index;
        let mut values = vec![0.0; index + 1];
        self.0.measure(&mut values);
        values[index]
    }

    fn counter(&self, name: &str) -> u64 {
        let counters = self.0.counters();
        counters.iter().find(|it| it.0 == name).map_or(0, |it| it.1)
    }
}

/// Capacitors in series, which discharge through one resistor.
const STRING: &str = r#"
    params.n = 40
    input.source = { default = 0.5 }
    state."v{i}" = { for = { i = "1 to n" }, initial = "i / n", rate = "-current", min = -9 }
    table.resistance = { at = [0, 1e6], values = [1, 1] }
    expression.current = "(voltage - source) / (n * resistance(voltage))"
    expression.voltage = "sum(v{i} for i = 1 to n)"
"#;

#[test]
fn a_sum_that_feeds_back_to_every_state_is_right_and_stays_sparse() {
    let entries = [100, 1000].map(|n| {
        let mut string = Plant::load(STRING, &format!("params.n = {n}")).unwrap();
        let expected = 0.5 + f64::from(n) / 2.0 * (-0.05_f64).exp();
        assert_near(string.run(50).get("voltage"), expected, 1e-8);
        let words = string.0.describe().concat();
        words.rsplit(' ').nth(1).unwrap().parse::<f64>().unwrap()
    });
    assert!(entries[1] < 11.0 * entries[0], "{entries:?}");
}

#[test]
fn no_step_allocates_and_a_saved_state_runs_the_same_again() {
    for integrator in ["rosenbrock", "euler", "heun", "rk4", "ab2", "ab3"] {
        let text = format!("start = 'equilibrium'\n{STRING}");
        let Plant(mut model, inputs) =
            Plant::load(&text, &format!("integrator = '{integrator}'")).unwrap();
        model.request_output("current");
        let mut saved = Snapshot::of(|state| model.visit_state(state));
        let before = allocations::calls();
        model.start(&inputs).unwrap();
        (0..3).for_each(|_| model.step(&[3.0]).unwrap());
        saved.save(|state| model.visit_state(state));
        let ends = [(); 2].map(|()| {
            let mut end = [0.0];
            [3.0, 3.0, 1e4, 2.0, 2.0]
                .iter()
                .for_each(|&it| model.step(&[it]).unwrap());
            model.measure(&mut end);
            saved.restore(|state| model.visit_state(state));
            end[0].to_bits()
        });
        assert_eq!(
            (allocations::calls(), ends[0]),
            (before, ends[1]),
            "{integrator}"
        );
    }
}

#[test]
fn parts_read_and_are_read_by_the_file_that_includes_them() {
    let whole = r#"
        include."cell{i}" = { for = { i = "1 to 2" }, model = "cell.toml", params.c = "i", inputs.current = "current" }
        expression.current = { value = "1000 * sum(cell{i}.v for i = 1 to 2)", unit = "mA" }"#;
    let cell = r#"
        params.c = { value = 1, unit = "F" }
        input.current = { unit = "A" }
        state.v = { initial = 1, rate = "-current / c", unit = "V" }"#;
    let mut plant = Plant::from_files(&[("m.toml", whole), ("cell.toml", cell)], "").unwrap();
    assert_near(
        plant.run(200).get("current"),
        2000.0 * (-0.3_f64).exp(),
        1e-6,
    );
}

#[test]
fn a_formula_of_one_name_is_converted_and_a_sum_keeps_its_unit() {
    let mut plant = Plant::new(
        r#"
        input.speed = { unit = "km/h", default = 36 }
        input.heat = { unit = "degC", default = 20 }
        state.x = { rate = "speed", unit = "m" }
        expression.kelvins = { value = "heat", unit = "K" }
        params.room = { value = 300, unit = "K" }
        table.double = { at = [0, 9], values = [0, 18] }
        state.warm = { initial = "room", rate = 0, unit = "degC" }
        state.looked_up = { initial = "double(2)", rate = 0 }
        expression.twice = "speed + speed"
        expression.rise = "heat - heat""#,
    );
    assert_near(plant.run(100).get("x"), 1.0, 1e-12);
    assert_near(plant.get("kelvins"), 293.15, 1e-12);
    assert_near(plant.get("warm") + plant.get("looked_up"), 30.85, 1e-12);
    let units = ["twice", "rise"].map(|name| plant.0.request_output(name).unwrap().unit);
    assert_eq!(units, ["km/h", ""]);
}

#[test]
fn the_end_of_a_chain_needs_no_neighbour() {
    let text = r#"state."x{i}" = { for = { i = "1 to 3" }, rate = "if(i > 1, x{i - 1}, 1)" }"#;
    assert_near(Plant::new(text).run(100).get("x3"), 1e-3 / 6.0, 1e-15);
}

#[test]
fn a_limit_holds_a_state_and_lets_it_go_on_time() {
    let text = r#"
        state.t = { rate = 1 }
        state.x = { rate = "100 * (0.1005 - t)", max = 0.2 }
        state.level = { initial = 1, rate = "-20 * sqrt(level)", min = 0 }"#;
    for integrator in ["rosenbrock", "rk4"] {
        let mut plant = Plant::load(text, &format!("integrator = '{integrator}'")).unwrap();
        assert_eq!(plant.run(50).get("x"), 0.2);
        assert_near(plant.get("level"), 0.25, 1e-6);
        assert_near(
            plant.run(150).get("x"),
            0.2 - 50.0 * 0.0995_f64.powi(2),
            5e-5,
        );
        assert_eq!(plant.get("level"), 0.0);
    }
}

#[test]
fn equilibrium_is_the_stable_one_and_keeps_integrals_and_what_is_conserved() {
    let mut plant = Plant::new(
        r#"
        start = "equilibrium"
        state.well = { initial = 0.01, rate = "well - well^3" }
        state.slow = { initial = 300, rate = "(20 + well - slow) / 1e5" }
        state.charge = { initial = 0.9, rate = "-1e-3" }
        state.a = { initial = 3, rate = "1e5 * (b - a)" }
        state.b = { initial = 1, rate = "1e5 * (a - b)" }
        state.full = { rate = "5 - full", max = 2 }
        state.cold = { initial = 7, rate = "-cold", start = "initial" }"#,
    );
    let expected = [
        ("well", 1.0),
        ("slow", 21.0),
        ("charge", 0.9),
        ("a", 2.0),
        ("full", 2.0),
        ("cold", 7.0),
    ];
    for (state, value) in expected {
        assert_near(plant.get(state), value, 1e-6);
    }
}
