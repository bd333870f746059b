//! The entries in `policies/programs/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use pi_perm::internals::classify::{Class, Programs};
use serde::Deserialize;

use crate::fixture::Fixture;

#[derive(Deserialize)]
struct Examples {
    examples: BTreeMap<Class, Vec<String>>,
}

fn files() -> impl Iterator<Item = String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("policies/programs");
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap())
}

#[test]
fn every_entry_has_examples_and_they_get_their_class() {
    let fixture = Fixture::new();
    let mut wrong = Vec::new();
    for file in files() {
        toml::from_str::<Programs>(&file).unwrap();
        for entry in toml::from_str::<BTreeMap<String, Examples>>(&file)
            .unwrap()
            .values()
        {
            for (class, scripts) in &entry.examples {
                wrong.extend(fixture.misjudged(*class, scripts));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
