//! A run is ended in every way.

use std::process::Command;

use crate::support::Desk;

#[test]
fn a_rig_that_needs_more_memory_than_it_can_get_is_bad_input() {
    let delay = |index| format!("delay.d{index} = {{ input = 't', by = '1000s' }}\n");
    let desk = Desk::with_rig(&format!(
        "format = 1\n{}",
        String::from_iter((0..100).map(delay))
    ));
    let script = "ulimit -v 500000; exec \"$0\" run rig.toml --clock free --for 1ms";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_hardloop")]);
    let output = command.current_dir(desk.path(".")).output().unwrap();
    crate::support::Ended::from(output).expect(2, "more memory than the process can get");
}
