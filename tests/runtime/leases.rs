//! Forces that end with the client that made them.

use hardloop::control::{Client, Request};

use crate::support::{Workdir, eventually};

const RIG: &str = "format = 1\nexpression = { a = 1, b = 2, c = 3 }";

fn force(client: &mut Client, signal: &str, value: f64) {
    let signal = signal.to_owned();
    client.ask(&Request::Force { signal, value }).unwrap();
}

#[test]
fn a_lease_ends_its_own_forces_and_no_others() {
    for hangs_up in [true, false] {
        let dir = Workdir::with_rig(RIG);
        let mut daemon = dir.start("rig.toml --clock free --paused --record a.mcap");
        let mut leased = Client::connect(&dir.path("socket")).unwrap();
        leased.ask(&Request::Lease {}).unwrap();
        force(&mut daemon.client, "c", 30.0);
        force(&mut leased, "a", 10.0);
        force(&mut leased, "b", 20.0);
        force(&mut daemon.client, "b", 21.0);
        daemon.tell("step");
        let _silent = (!hangs_up).then_some(leased);
        eventually(|| (daemon.get("a") == 1.0).then_some(()));
        assert_eq!([daemon.get("b"), daemon.get("c")], [21.0, 30.0]);
        daemon.tell("step");
        daemon.stop().expect(0, "");
        dir.hardloop("replay a.mcap").expect(0, "");
    }
}

#[test]
fn without_a_lease_a_force_outlasts_its_client() {
    let dir = Workdir::with_rig(RIG);
    let mut daemon = dir.start("rig.toml --clock free --paused");
    dir.hardloop("control socket force a 10").expect(0, "");
    daemon.tell("step");
    assert_eq!(daemon.get("a"), 10.0);
}
