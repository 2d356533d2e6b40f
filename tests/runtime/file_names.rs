//! Which file a name means: the user's own, or a built-in one.

use std::fs;

use crate::support::Workdir;

const OWN: &str = "format = 1\ndescription = 'my own'\nexpression.mine = 7";

#[test]
fn a_missing_file_is_an_error_that_gives_the_edit_for_the_built_in_one() {
    for (body, name) in [
        ("bus.a.dbc = 'NAME'", "suspension.dbc"),
        ("plant.p.model = 'NAME'", "pendulum.model.toml"),
        (
            "plant.p.model = 'whole.model.toml'",
            "flyball-arm.model.toml",
        ),
        ("extends = 'NAME'", "pendulum.toml"),
        (
            "extends = 'quarter-car'\necu.skyhook.rig = 'NAME'",
            "skyhook-ecu.toml",
        ),
    ] {
        let dir = Workdir::new();
        let check = |name: &str| {
            dir.write(
                "rig.toml",
                &format!("format = 1\n{}", body.replace("NAME", name)),
            );
            let whole = dir.hardloop("show flyball.model.toml").out;
            dir.write(
                "whole.model.toml",
                &whole.replace("flyball-arm.model.toml", name),
            );
            dir.hardloop("check rig.toml")
        };
        check(name)
            .expect(2, &format!("cannot read `{name}`"))
            .expect(2, &format!("write `builtin:{name}`"));
        // It is the built-in file that is asked for, whatever lies beside the rig.
        dir.write(name, "not it");
        assert_eq!(check(&format!("builtin:{name}")).expect(0, "").err, "");
    }
}

#[test]
fn the_command_line_names_built_in_files_in_the_same_way() {
    let dir = Workdir::new();
    for command in [
        "dbc list NAME",
        "new bench --dbc NAME",
        "check quarter-car --set bus.chassis.dbc=NAME",
    ] {
        dir.hardloop(&command.replace("NAME", "suspension.dbc"))
            .expect(2, "write `builtin:suspension.dbc`");
        dir.hardloop(&command.replace("NAME", "builtin:suspension.dbc"))
            .expect(0, "");
    }
    dir.hardloop("check bench").expect(0, "");
    dir.hardloop("check builtin:pendulun.toml")
        .expect(2, "did you mean `pendulum.toml`?");
}

#[test]
fn a_short_name_is_the_users_own_rig_wherever_there_is_one() {
    for own in ["pendulum", "pendulum.toml", "pendulum/rig.toml"] {
        let dir = Workdir::with_rig("format = 1\nextends = 'pendulum'");
        dir.write("asks.toml", "format = 1\nextends = 'builtin:pendulum'");
        dir.write("ecu.toml", "format = 1\necu.e.rig = 'pendulum'");
        let is_own = |rig: &str| {
            let listed = dir.hardloop(&format!("check {rig} --signals"));
            listed.expect(0, "").out.contains("mine")
        };
        assert!(!is_own("rig.toml") && !is_own("pendulum"));
        fs::create_dir_all(dir.path(own).parent().unwrap()).unwrap();
        dir.write(own, OWN);
        assert!(
            is_own("rig.toml") && is_own("pendulum") && is_own("ecu.toml"),
            "{own}"
        );
        assert!(!is_own("asks.toml") && !is_own("builtin:pendulum"), "{own}");
    }
}

#[test]
fn a_short_name_is_neither_the_file_itself_nor_a_program_and_a_broken_link_is_an_error() {
    let dir = Workdir::new();
    dir.write("pendulum.toml", "format = 1\nextends = 'pendulum'");
    dir.write("pendulum", "\x7fELF\0");
    let checked = dir.hardloop("check pendulum.toml").expect(0, "");
    assert!(checked.out.contains("freedom"), "{}", checked.out);
    std::os::unix::fs::symlink("gone.toml", dir.path("andrews.toml")).unwrap();
    dir.hardloop("check andrews")
        .expect(2, "cannot read `andrews.toml`");
}

#[test]
fn a_recording_replays_the_rig_that_its_run_chose() {
    let dir = Workdir::with_rig("format = 1\nextends = 'pendulum'");
    let own = "format = 1\nextends = 'builtin:pendulum'\noutput.mine = '7 + t'";
    dir.write("pendulum.toml", own);
    dir.hardloop("run rig.toml --clock free --for 3ms --record a.mcap --csv a.csv")
        .expect(0, "");
    fs::remove_file(dir.path("pendulum.toml")).unwrap();
    dir.hardloop("replay a.mcap --csv b.csv").expect(0, "");
    assert!(dir.read("a.csv").contains(",mine\n"));
    assert_eq!(dir.read("a.csv"), dir.read("b.csv"));
}

/// Release 0.1 recorded it. Its rig names a `suspension.dbc` that was missing, extends the built-in
/// `skyhook-ecu` beside a file of that name, and has formulas that lost their units.
#[test]
fn a_recording_of_the_first_release_replays_by_that_releases_rules() {
    let dir = Workdir::new();
    fs::write(
        dir.path("old.mcap"),
        include_bytes!("cases/first-edition.mcap"),
    )
    .unwrap();
    dir.hardloop("replay old.mcap --csv a.csv").expect(0, "");
    dir.hardloop("export old.mcap --csv b.csv").expect(0, "");
    let (replayed, exported) = (dir.read("a.csv"), dir.read("b.csv"));
    assert_eq!(replayed, exported);
    assert!(replayed.contains(",100.5,200.0,7.0\n"), "{replayed}");
}
