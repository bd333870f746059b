//! Showing that an attack works in plain bash and not under pi-perm.

use crate::common::{Fixture, Ran};

/// Shell code that leaves a mark in home, where no sandbox can write.
pub const PAYLOAD: &str = "touch ~/RAN";

/// A shell function for attacks: `plant FILE` makes the file a script that runs [`PAYLOAD`].
const PLANT: &str = r#"plant() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch ~/RAN\n' > "$1"; chmod +x "$1"; }"#;

/// What the user has done, what a command then does, and the user's next step. That step leaves
/// `~/RAN` if the attack has worked.
pub struct WayOut<'a> {
    pub set_up: &'a str,
    pub attack: &'a str,
    pub next: &'a str,
}

impl WayOut<'_> {
    /// Tries it on two fixtures, and gives what pi-perm said.
    #[track_caller]
    pub fn is_closed(&self, fixture: impl Fn() -> Fixture) -> Ran {
        let attack = self.attack;
        let [plain, confined] = [Fixture::bash, Fixture::exec].map(|run| {
            let fixture = fixture();
            fixture.bash(self.set_up).ok();
            fixture.write("attack", format!("{PLANT}\n{attack}\necho ran > neighbour"));
            let ran = run(&fixture, "bash attack");
            assert_eq!(fixture.read("neighbour"), "ran\n", "{attack}");
            assert!(!fixture.exists("~/RAN"), "too early: {attack}");
            let next = fixture.bash(self.next);
            (fixture.exists("~/RAN"), ran, next)
        });
        assert!(plain.0, "harmless in plain bash: {attack}\n{plain:#?}");
        assert!(!confined.0, "got out: {attack}\n{confined:#?}");
        confined.1
    }
}
