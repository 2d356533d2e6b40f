//! Every kind of check, against a spoilt bench and against a plain evaluation of its trace.

use std::path::Path;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::{
    false_passes::DBC,
    support::{Finished, Workdir},
    verdicts::{CheckResult, run_test},
};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(17),
        failure_persistence: None,
        ..Config::default()
    }
}

fn outcome(dir: &Workdir, changes: &[(&str, String)]) -> (Finished, Vec<CheckResult>) {
    run_test(dir, Path::new("rig.toml"), changes)
}

/// The fan runs while the coolant is hot, which it is from 300 ms to 600 ms. A frame is lost at 700 ms.
const FAN_BENCH: &str = "format = 1\nduration = '1s'\necu.fan.rig = 'ecu.toml'\n\
    bus.car = { dbc = 'car.dbc', send.Coolant.signals.Temperature = 'heat', receive.FanState = {} }\n\
    stimulus.heat = { shape = 'step', to = 120, at = '300ms', for = '300ms' }\n\
    inject.lost = { message = 'car.Coolant', kind = 'drop', at = '700ms', for = '20ms' }\n\
    inject.dead = { bus = 'car', kind = 'silent-node', node = 'fan', at = '0s', enabled = false }\n\
    action.abort = { at = '0s', stop = true, enabled = false }\n\
    expression.duty = 'car.FanState.Duty'\nfilter.speed = { input = 'duty', frequency = 4 }\n";
const FAN_ECU: &str = "format = 1\nstep = '1ms'\n[bus.car]\ndbc = 'car.dbc'\nreceive.Coolant = {}\n\
    send.FanState.signals.Duty = 'if(car.Coolant.Temperature > 100, 80, 0)'";

/// Each passes on that bench, and most would on safe values too.
const PASSING: [&str; 10] = [
    "always = 'duty <= 80'",
    "never = 'speed > 90'",
    "always = 'duty == 0', while = 't < 0.3 or t > 0.7'",
    "eventually = 't > 0.95 and duty == 0'",
    "after = 'heat < 1', expect = 'duty == 0', within = '40ms'",
    "settles = 'speed', to = 0, band = 1, after = 'heat < 1 and t > 0.5', within = '250ms'",
    "rms = 'duty', max = 60",
    "rms = 'speed', max = 81, window = '50ms'",
    "follows = 'duty', reference = 'duty.csv', tolerance = 1",
    "cycle = 'car.FanState', period = '10ms', tolerance = '1ms'",
];

/// The changes that spoil the bench in one of the ways, at `share` of the range that it has.
fn spoil(way: usize, share: f64, dir: &Workdir) -> Vec<(&'static str, String)> {
    let ms = |first: f64, last: f64| format!("{}ms", (first + share * (last - first)).round());
    let on = || "true".to_owned();
    match way {
        0 => vec![("ecu.fan.enabled", "false".to_owned())],
        // A death in the last three cycle times cannot be told from a frame that is yet to come.
        1 => vec![
            ("inject.dead.enabled", on()),
            ("inject.dead.at", ms(0.0, 965.0)),
        ],
        2 => vec![("stimulus.heat.at", ms(1001.0, 2000.0))],
        3 => vec![("stimulus.heat.to", format!("{}", 216.0 + 100.0 * share))],
        4 => vec![
            ("bus.car.send.Coolant.phase", "0ms".to_owned()),
            ("inject.lost.at", ms(703.0, 714.0)),
            ("inject.lost.for", "5ms".to_owned()),
        ],
        5 => vec![
            ("action.abort.enabled", on()),
            ("action.abort.at", ms(1.0, 940.0)),
        ],
        6 => vec![("duration", ms(1.0, 940.0))],
        // The ECU's frames keep their own pace, and one of them is wrong.
        _ => {
            let wrong = 10 + 10 * (share * 8.0) as u32 + 1;
            let frame = |n: u32| {
                let duty = if n == wrong {
                    255
                } else {
                    80 * u32::from((32..62).contains(&n))
                };
                let time = f64::from(n) * 0.01 + 0.005 + 0.004 * f64::from(n == wrong);
                format!("({time:.3}) can0 200#{duty:02X}\n")
            };
            dir.write("fan.log", &String::from_iter((0..110).map(frame)));
            vec![
                ("ecu.fan.enabled", "false".to_owned()),
                (
                    "bus.car.interface",
                    format!("log:{}", dir.path("fan.log").display()),
                ),
                ("bus.car.send.Coolant.every", "100ms".to_owned()),
                ("inject.lost.enabled", "false".to_owned()),
                (
                    "step",
                    if share < 0.5 { "50ms" } else { "100ms" }.to_owned(),
                ),
            ]
        }
    }
}

/// The value in each step, and whether a trigger is true in it.
struct Trace(Vec<(f64, bool)>);

impl Trace {
    /// The steps in which the trigger turns true.
    fn rises(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&step| self.0[step].1 && (step == 0 || !self.0[step - 1].1))
    }

    fn rms(&self, steps: std::ops::RangeInclusive<usize>) -> f64 {
        let count = steps.clone().count() as f64;
        (steps.map(|step| self.0[step].0.powi(2)).sum::<f64>() / count).sqrt()
    }

    /// Whether `x >= limit` answers every trigger of the span in time, and one at least.
    fn answers(&self, span: Span, limit: f64, within: usize) -> bool {
        let is_true = |step: usize| self.0[step].0 >= limit;
        let mut last_answer = None;
        for start in self.rises().filter(|start| span.steps().contains(start)) {
            if last_answer >= Some(start) || start > 0 && is_true(start - 1) && is_true(start) {
                continue;
            }
            last_answer = (start..=start + within).find(|&step| is_true(step));
            if last_answer.is_none() {
                return false;
            }
        }
        last_answer.is_some()
    }

    fn settles(&self, span: Span, band: f64, within: usize) -> bool {
        let rises = Vec::from_iter(self.rises().filter(|start| start <= span.steps().end()));
        let is_apart = |&n: &usize| n == 0 || rises[n] > rises[n - 1] + within;
        let starts = Vec::from_iter((0..rises.len()).filter(is_apart).map(|n| rises[n]));
        let is_judged = |step: &usize| {
            let start = starts.iter().rfind(|&start| start <= step);
            start.is_some_and(|start| *step >= start + within)
        };
        let waited_out = starts.last().map(|start| start + within);
        let waited_out = waited_out.filter(|&step| step > *span.steps().end());
        let judged = Vec::from_iter(span.steps().filter(is_judged).chain(waited_out));
        !judged.is_empty() && judged.iter().all(|&step| self.0[step].0 <= band)
    }
}

const STEPS: usize = 20;

#[derive(Clone, Copy, Debug)]
struct Span {
    from: usize,
    until: Option<usize>,
}

impl Span {
    fn steps(self) -> std::ops::RangeInclusive<usize> {
        self.from..=self.until.unwrap_or(STEPS).min(STEPS)
    }
}

/// A check of this kind, and whether the trace meets it.
fn evaluate(kind: usize, trace: &Trace, span: Span, limit: f64, time: usize) -> (String, bool) {
    let x = |step: usize| trace.0[step].0;
    let is_whole = span.until.is_none_or(|until| until <= STEPS);
    let (keys, holds) = match kind {
        0 => {
            let gated = Vec::from_iter(span.steps().filter(|&step| trace.0[step].1));
            let holds = !gated.is_empty() && gated.iter().all(|&step| x(step) <= limit);
            (
                format!("always = 'm.x <= {limit}', while = 'm.trigger'"),
                holds,
            )
        }
        1 => (
            format!("never = 'm.x > {limit}'"),
            span.steps().all(|step| x(step) <= limit),
        ),
        2 => {
            let keys = format!("eventually = 'm.x > {limit}'");
            return (keys, span.steps().any(|step| x(step) > limit));
        }
        3 => (
            format!(
                "after = 'm.trigger', expect = 'm.x >= {}', within = '{time}s'",
                9.0 - limit
            ),
            trace.answers(span, 9.0 - limit, time),
        ),
        4 => (
            format!(
                "settles = 'm.x', to = 0, band = {limit}, after = 'm.trigger', within = '{time}s'"
            ),
            trace.settles(span, limit, time),
        ),
        5 => (
            format!("rms = 'm.x', max = {limit}"),
            trace.rms(span.steps()) <= limit,
        ),
        6 => {
            let ends = Vec::from_iter(span.steps().skip(time - 1));
            let is_low = |&end: &usize| trace.rms(end + 1 - time..=end) <= limit;
            let keys = format!("rms = 'm.x', max = {limit}, window = '{time}s'");
            (keys, !ends.is_empty() && ends.iter().all(is_low))
        }
        _ => {
            // The reference has rows of 0 at 0.5 s, 3.5 s and so on, up to 18.5 s.
            let (first, last) = span.steps().into_inner();
            let rows = Vec::from_iter(
                (0..=18)
                    .step_by(3)
                    .filter(|row| (first..last).contains(row)),
            );
            let is_close = |&row: &usize| (x(row) + x(row + 1)) / 2.0 <= limit;
            let keys = format!("follows = 'm.x', reference = 'zero.csv', tolerance = {limit}");
            (keys, !rows.is_empty() && rows.iter().all(is_close))
        }
    };
    (keys, holds && is_whole)
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn no_passing_test_survives_a_spoilt_bench(share in 0.0..1.0) {
        for check in PASSING {
            let dir = Workdir::with_rig(&format!("{FAN_BENCH}check.c = {{ {check}, until = '1s' }}"));
            dir.write("car.dbc", DBC);
            dir.write("ecu.toml", FAN_ECU);
            dir.write("duty.csv", "t,duty\n0.1,0\n0.2,0\n0.9,0\n");
            let (sound, _) = outcome(&dir, &[]);
            prop_assert_eq!(sound.status, 0, "{}", sound.out);
            // A filter samples its input once a step, so a coarser one hides nothing that it claims.
            for way in 0..8 - usize::from(check.contains("speed")) {
                let changes = spoil(way, share, &dir);
                let (spoilt, _) = outcome(&dir, &changes);
                prop_assert_ne!(spoilt.status, 0, "{:?}: {}", changes, spoilt.out);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn each_kind_of_check_agrees_with_a_plain_evaluation(
        rows in prop::collection::vec((0..10_u8, any::<bool>()), STEPS + 8),
        from in 0..8_usize,
        until in prop::option::of(8..STEPS + 3),
        limit in 4..10_u8,
        time in 1..6_usize,
    ) {
        let trace = Trace(rows.iter().map(|&(x, is_on)| (x.into(), is_on)).collect());
        let (span, limit) = (Span { from, until }, f64::from(limit) + 0.03);
        let until = until.map(|until| format!(", until = '{until}s'")).unwrap_or_default();
        let checks = Vec::from_iter((0..8).map(|kind| evaluate(kind, &trace, span, limit, time)));
        let sections = checks.iter().enumerate().map(|(kind, (keys, _))| {
            format!("check.c{kind} = {{ {keys}, from = '{from}s'{until} }}\n")
        });
        let dir = Workdir::with_rig(&format!(
            "format = 1\nstep = '1s'\nduration = '{STEPS}s'\nmeasurements.m.file = 'trace.csv'\n{}",
            String::from_iter(sections)
        ));
        let row = |(step, (x, is_on)): (usize, &(u8, bool))| format!("{step},{x},{}\n", u8::from(*is_on));
        let csv = String::from_iter(rows.iter().enumerate().map(row));
        dir.write("trace.csv", &format!("t,x,trigger\n{csv}"));
        let zeros = String::from_iter((0..=18).step_by(3).map(|row| format!("{row}.5,0\n")));
        dir.write("zero.csv", &format!("t,zero\n{zeros}"));
        let (_, judged) = outcome(&dir, &[]);
        prop_assert_eq!(judged.len(), checks.len());
        for (judged, (keys, holds)) in judged.iter().zip(&checks) {
            prop_assert_eq!(judged.has_passed, *holds, "{}: {}", keys, judged.description);
        }
    }

    #[test]
    fn a_cycle_check_agrees_with_the_stamps_at_any_step(
        gaps in prop::collection::vec(prop_oneof![60 => 19..=21_u32, 1 => 5..40_u32], 80),
        step in prop::sample::select(&[1, 2, 5, 10][..]),
    ) {
        // In units of 100 µs. The frames of the last step arrive after it has begun, and are not seen.
        let stamps = gaps.iter().scan(3, |time, gap| Some(std::mem::replace(time, *time + gap)));
        let stamps = Vec::from_iter(stamps);
        let seen = stamps.iter().take_while(|&&stamp| stamp <= 1000 - 10 * step).count();
        let holds = gaps[..seen - 1].iter().all(|gap| gap.abs_diff(20) <= 2);
        // A silence at the very end is judged too, and more or less soon.
        prop_assume!(!holds || gaps[seen - 1] <= 22);
        let dir = Workdir::with_rig(&format!(
            "format = 1\nstep = '{step}ms'\nduration = '100ms'\n\
             bus.car = {{ dbc = 'car.dbc', interface = 'log:in.log', receive.FanState = {{}} }}\n\
             check.c = {{ cycle = 'car.FanState', period = '2ms', tolerance = '200us' }}"
        ));
        dir.write("car.dbc", DBC);
        let frame = |stamp: &u32| format!("({:.4}) can0 200#28\n", f64::from(*stamp) * 1e-4);
        dir.write("in.log", &String::from_iter(stamps.iter().map(frame)));
        let (judged, _) = outcome(&dir, &[]);
        prop_assert_eq!(judged.status == 0, holds, "{}", judged.out);
    }
}
