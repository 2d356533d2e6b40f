//! Once a mechanism is set up, nothing that it does calls the allocator.

use hardloop::signal::Snapshot;
use hardloop_core::dynamics::{Correctable, Dynamics};

use crate::{
    allocations,
    support::{Run, formulations},
};

#[test]
fn starting_stepping_measuring_and_correcting_allocate_nothing() {
    for formulation in formulations() {
        for name in [
            "pendulum",
            "lattice",
            "quarter-car",
            "flyball",
            crate::joints::SLIDER_CRANK,
            crate::two_joints::AXLE,
        ] {
            let Run {
                mut model,
                mut inputs,
                ..
            } = Run::new(
                name,
                "",
                formulation,
                if name == "flyball" { 2e-5 } else { 1e-3 },
            );
            let names = model.output_names();
            names
                .iter()
                .step_by(7)
                .for_each(|name| drop(model.request_output(name)));
            let error = vec![1e-4; model.error_states().states.len()];
            let (mut outputs, mut values, mut rates) =
                (vec![0.0; names.len()], error.clone(), error.clone());
            let mut saved = Snapshot::of(|state| model.visit_state(state));

            let before = allocations::calls();
            assert!(before > 0, "the counter must count");
            inputs.iter_mut().for_each(|input| *input += 0.01);
            model.start(&inputs).unwrap();
            for _ in 0..20 {
                inputs.iter_mut().for_each(|input| *input += 0.001);
                model.step(&inputs).unwrap();
                saved.save(|state| model.visit_state(state));
                model.correct(&error, &inputs).unwrap();
                model.measure(&mut outputs);
                model.read_states(&mut values, &mut rates);
                saved.restore(|state| model.visit_state(state));
            }
            assert_eq!(allocations::calls(), before, "{name} in {formulation:?}");
        }
    }
}
