//! Tests that must not pass, each paired with a variant that must.

mod checks;
mod discovery;
mod missing_data;
mod stimuli;

use crate::support::Workdir;

pub const DBC: &str = r#"BU_: Engine Fan
BO_ 256 Coolant: 2 Engine
 SG_ Temperature : 0|8@1+ (1,-40) [-40|215] "degC" Fan
 SG_ Alive : 8|4@1+ (1,0) [0|15] "" Fan
BO_ 512 FanState: 1 Fan
 SG_ Duty : 0|8@1+ (1,0) [0|255] "%" Engine
BO_ 513 Event: 1 Fan
 SG_ Code : 0|8@1+ (1,0) [0|255] "" Engine
BO_ 514 Paged: 2 Fan
 SG_ Page M : 0|8@1+ (1,0) [0|1] "" Engine
 SG_ First m0 : 8|8@1+ (1,0) [0|255] "" Engine
 SG_ Second m1 : 8|8@1+ (1,0) [0|255] "" Engine
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 10000;
BA_ "GenMsgCycleTime" BO_ 256 20;
BA_ "GenMsgCycleTime" BO_ 512 10;
"#;

const ECU: &str = "format = 1\nparams = { duty = 40, page = 0 }\n[bus.car]\ndbc = 'car.dbc'\n\
    send.FanState.values.Duty = 'duty'\nsend.Paged = { every = '10ms', values.Page = 'page' }";
const BENCH: &str = "format = 1\nduration = '1s'\necu.fan.rig = 'ecu.toml'\n\
    bus.car = { dbc = 'car.dbc', rest_bus.ecu = 'Fan' }";
const NO_ECU: &str = "ecu.fan.enabled=false";
const SILENCE_ECU: &str =
    "inject.dead = { bus = 'car', kind = 'silent-node', node = 'fan', at = '200ms' }\n";
const NO_SILENCE: &str = "inject.dead.enabled=false";

/// A test of the fan's bench.
fn bench(body: &str) -> Workdir {
    let dir = Workdir::with_rig(&format!("format = 1\nextends = 'bench.toml'\n{body}"));
    dir.write("bench.toml", BENCH);
    dir.write("car.dbc", DBC);
    dir.write("ecu.toml", ECU);
    dir
}

fn test(dir: &Workdir, changes: &str) -> (i32, String) {
    let changes = changes.split_whitespace().map(|it| format!(" --set {it}"));
    let ended = dir.hardloop(&format!("test rig.toml -v{}", String::from_iter(changes)));
    (ended.status, ended.out + &ended.err)
}

/// With the `wrong` changes it ends with this status and these words. With the `right` ones it passes.
#[track_caller]
fn assert_fails_then_passes(
    dir: &Workdir,
    wrong: &str,
    (status, words): (i32, &str),
    right: &str,
) -> String {
    let (got, output) = test(dir, wrong);
    assert!(got == status && output.contains(words), "{got}: {output}");
    let (got, output) = test(dir, right);
    assert_eq!(got, 0, "{output}");
    output
}
