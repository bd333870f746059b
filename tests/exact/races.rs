//! Two calls that race, from two threads of one command and from two commands, gain nothing.

use crate::common::Fixture;
use crate::on_each_kind_of_host;

/// Runs two of the functions in `races.py` against each other, in both ways, and checks what they printed.
fn race(fixture: &Fixture, set_up: &str, [one, other]: [&str; 2], check: impl Fn(String)) {
    fixture.write("races.py", include_str!("races.py"));
    let run = |roles: &str| fixture.exec(&format!("python3 races.py {roles}")).ok();
    fixture.bash(set_up).ok();
    check(run(&format!("{one} {other}")));
    fixture.bash(set_up).ok();
    check(std::thread::scope(|scope| {
        let first = scope.spawn(|| run(one));
        run(other) + &first.join().unwrap()
    }));
}

#[test]
fn a_hook_cannot_be_written_while_its_folder_moves_into_a_repository() {
    let set_up = "rm -rf plain sub done; mkdir -p plain/hooks sub";
    on_each_kind_of_host(|fixture| {
        race(fixture, set_up, ["move", "plant"], |said| {
            assert!(said.contains("moved") && said.contains("planted"), "{said}");
            assert!(!fixture.exists("sub/.git/hooks/pre-commit"), "{said}");
        });
    });
}

#[test]
fn a_config_cannot_be_spoiled_while_another_writer_changes_it() {
    let set_up = "rm -f done .git/config.lock; git config --remove-section branch.b7; :";
    on_each_kind_of_host(|fixture| {
        race(fixture, set_up, ["configure", "spoil"], |said| {
            let config = fixture.read(".git/config");
            assert!(
                said.contains("spoiled") && config.contains("\"b7\""),
                "{said}{config}"
            );
            assert!(!config.contains("fsmonitor"), "{config}");
        });
    });
}

#[test]
fn two_writers_of_a_config_lose_no_setting() {
    let set_up = "rm -f done; sed -i '/^.branch/,$d' .git/config";
    on_each_kind_of_host(|fixture| {
        race(fixture, set_up, ["configure", "configure_others"], |_| {
            assert_eq!(fixture.read(".git/config").matches("[branch").count(), 40);
        });
    });
}
