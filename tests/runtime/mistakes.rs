//! A mistake gets its file, its line, its cause and its remedy.

use crate::files::BUILT_IN_FILES;
use hardloop::{
    input::{Origin, Source},
    rig::Recipe,
};
use proptest::prelude::*;

use crate::support::{Workdir, recipe};

#[test]
fn each_mistake_in_a_rig_is_named_at_its_line() {
    for (body, line, words) in [
        ("stepp = '1ms'", 2, "did you mean `step`?"),
        ("step = 0.001", 2, "write a number and its unit"),
        ("step = '0s'", 2, "from 1ns to 60s"),
        ("step = 1ms", 2, "invalid TOML"),
        (
            "[filter.a]\ninput = 't'\nfrequncy = 1",
            4,
            "did you mean `frequency`?",
        ),
        (
            "[filter.a]\ninput = 't'\nfrequency = 1\nevry = '1s'",
            5,
            "did you mean `every`?",
        ),
        ("[filter.a]\ninput = 't'", 2, "missing key `frequency`"),
        ("[filter]\ninput = 't'", 3, "a block's section has a name"),
        (
            "[filter.a]\ninput = 't'\nfrequency = 500",
            4,
            "half this block's rate",
        ),
        (
            "[delay.a]\ninput = 't'\nevery = '1.5ms'",
            4,
            "not a whole multiple",
        ),
        (
            "[table.a]\ninput = 't'\nat = [1,\n1]\nvalues = [1, 2]",
            5,
            "above the one before",
        ),
        (
            "[expression]\nspeed = 't'\nb = '2 * sped'",
            4,
            "did you mean `speed`?",
        ),
        ("[expression]\nb = 'sqr(t)'", 3, "did you mean `sqrt`?"),
        ("[expression]\nb = '1 / t'", 3, "`b` is not finite"),
        ("[expression]\nb = '1 / 0'", 3, "not a finite number"),
        (
            "[expression]\na = 'b'\nb = 'a + 1'",
            3,
            "`a` needs `b` needs `a`",
        ),
        ("[expression]\nmy-name = 1", 3, "cannot be a name"),
        (
            "params.a = 1\n[expression]\na = 't'",
            4,
            "both this signal and a parameter",
        ),
        (
            "expression.a = 1\ndelay.a.input = 1",
            3,
            "taken already, at rig.toml:2",
        ),
        (
            "delay.a = { input = 1, enabled = false }\noutput.x = 'a'",
            3,
            "`a` is not enabled",
        ),
        (
            "expression.a = { value = 1, unit = 'N' }\noutput.x = { value = 'a', unit = 'm' }",
            3,
            "does not convert",
        ),
        (
            "plant.p.model = 'builtin:pendulum.model.toml'\noutput.x = 'p.bob.positon.x'",
            3,
            "`p.bob.position.x`?",
        ),
        (
            "plant.p.model = 'pendulun.model.toml'",
            2,
            "did you mean `builtin:pendulum.model.toml`?",
        ),
        (
            "[plant.p]\nmodel = 'builtin:quarter-car.model.toml'\ninputs.raod = 0",
            4,
            "did you mean `road`?",
        ),
        (
            "bus.a.dbc = 'builtin:suspension.dbc'\necu.e.rig = 'skyhook-ecu'",
            3,
            "unknown bus `chassis`",
        ),
        (
            "bus.chassis.dbc = 'builtin:suspension.dbc'\necu.e.rig = 'skyhook-ecu'\nexpression.x = 'e.rate'",
            4,
            "nothing with the rig but frames",
        ),
        ("realtime.threads.fast.cpu = 1", 2, "unknown thread `fast`"),
        ("policy.on_overrun = 'skipp'", 2, "did you mean `skip`?"),
    ] {
        let error = recipe(body).load().err().expect(body).to_string();
        assert!(error.starts_with(&format!("rig.toml:{line}:")), "{error}");
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn bad_input_has_status_2_and_prints_nothing_else() {
    let dir = Workdir::new();
    dir.write("old.toml", "step = '1ms'");
    dir.write("new.toml", "format = 2");
    for (arguments, words) in [
        ("run quater-car", "did you mean `quarter-car`?"),
        ("check missing.toml", "cannot read `missing.toml`"),
        ("check old.toml", "put `format = 1` at the top"),
        ("check new.toml", "newer than this release"),
        (
            "run quarter-car --set bump_hieght=1",
            "did you mean `bump_height`?",
        ),
        (
            "run quarter-car --set bump_height=tall",
            "--set bump_height=tall: the parameter",
        ),
        (
            "run quarter-car --set bus.chasis.interface=can0",
            "did you mean `chassis`?",
        ),
        (
            "run quarter-car --set realtime.spinn=0us",
            "did you mean `spin`?",
        ),
        ("run quarter-car --set realtime.cpu=1000", "no core 1000"),
        (
            "run quarter-car --set bus.chassis.interface=vcan9",
            "ip link add",
        ),
        ("run quarter-car --set seed", "expected KEY=VALUE"),
        ("run quarter-car --for 10", "--for 10: `10` is not a time"),
        (
            "run quarter-car --csv nowhere/out.csv",
            "cannot write `nowhere/out.csv`",
        ),
        ("run skyhook-ecu --clock free", "add `--for 10s`"),
        ("show quarter-cat", "did you mean `quarter-car`?"),
        ("control nothing status", "cannot reach a rig at `nothing`"),
    ] {
        assert_eq!(
            dir.hardloop(arguments).expect(2, words).out,
            "",
            "{arguments}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn a_damaged_rig_runs_or_is_refused_with_a_place(
        at in any::<prop::sample::Index>(),
        cut in 0..12_usize,
        insert in "[-0-9a-z.{}\\[\\]\"= ]{0,3}",
    ) {
        let (_, text) = BUILT_IN_FILES.iter().find(|(name, _)| *name == "quarter-car.toml").unwrap();
        let at = text.floor_char_boundary(at.index(text.len()));
        let damaged = [&text[..at], &insert, &text[text.floor_char_boundary(at + cut)..]].concat();
        match Recipe::from_source(Source::new("rig.toml", Origin::BuiltIn, &damaged)).load() {
            Ok(mut rig) => _ = rig.machine.step(),
            Err(error) => prop_assert!(error.place().is_some(), "{}", error),
        }
    }
}
