//! Random sequences of calls, made in plain bash and in the sandbox.

use crate::{on_each_kind_of_host, rounds};

const SEQUENCES: u32 = 40;

#[test]
fn random_calls_give_the_same_results_errors_and_files() {
    on_each_kind_of_host(|fixture| {
        fixture.config("[network]\nlisten = 'loopback'");
        fixture.write("calls.c", include_str!("calls.c"));
        fixture.bash("cc -static -pthread calls.c -o calls").ok();
        let calls = |weather| {
            let list = "find . -mindepth 1 -printf '%p %y %m %n %l\\n' | sort; find . -type f -readable -exec cksum {} + | sort";
            let last = SEQUENCES * rounds();
            format!("mkdir out && cd out && ../calls {weather} 1 {last} && {{ {list}; }}")
        };
        let run = |weather, confined| {
            fixture.write("script", calls(weather));
            let ran = match confined {
                true => fixture.exec("bash script"),
                false => fixture.bash("bash script"),
            };
            fixture.bash("chmod -R u+rwx out && rm -r out").ok();
            assert_eq!(ran.stderr, "");
            ran.ok()
        };
        let plain = run("calm", false);
        assert!(plain.matches("= 0\n").count() > 1000, "{plain}");
        for weather in ["calm", "storm"] {
            let confined = run(weather, true);
            let pairs = plain.split("seed").zip(confined.split("seed"));
            let differences = Vec::from_iter(pairs.filter_map(|(plain, confined)| {
                let mut lines = plain.lines().zip(confined.lines());
                let (expected, got) = lines.find(|(expected, got)| expected != got)?;
                let seed = plain.lines().next()?;
                let got = got.rsplit(" = ").next()?;
                Some(format!("seed{seed}: {expected}, but {got}"))
            }));
            assert!(differences.is_empty(), "{weather}: {differences:#?}");
            assert_eq!(plain.len(), confined.len());
        }
    });
}
