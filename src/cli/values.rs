//! The lower layers' enums as values of arguments, with the help for each value.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use serde::de::value::{Error, StringDeserializer};

use crate::agents::pi::file::Operation;
use crate::policy::config::Scope;
use crate::policy::{Decision, Kind};
use crate::store::audit::Decider;

fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    values: impl IntoIterator<Item = PossibleValue>,
) -> impl TypedValueParser<Value = T> {
    let parse = |name| T::deserialize(StringDeserializer::<Error>::new(name));
    PossibleValuesParser::new(values).try_map(parse)
}

fn described((name, help): (&'static str, &'static str)) -> PossibleValue {
    PossibleValue::new(name).help(help)
}

pub fn rule_list() -> impl TypedValueParser<Value = Decision> {
    one_of(["allow", "ask", "deny"].map(PossibleValue::new))
}

pub fn logged_decision() -> impl TypedValueParser<Value = Decision> {
    let values = [
        ("allow", "It went ahead"),
        ("ask", "It needed approval, and nobody answered"),
        ("deny", "It was refused"),
    ];
    one_of(values.map(described))
}

pub fn kind() -> impl TypedValueParser<Value = Kind> {
    let values = [
        ("read", "Read a file or folder"),
        ("write", "Read and change a file or folder"),
        ("run", "Run a command that the mode or a rule asks about"),
        ("env", "Keep a secret-looking variable in the environment"),
        ("socket", "Connect to a Unix socket"),
        ("listen", "Listen on a loopback port"),
        (
            "host",
            "Connect to a host that the network settings leave out",
        ),
        ("unsandboxed", "Run one command with no sandbox at all"),
    ];
    one_of(values.map(described))
}

pub fn decider() -> impl TypedValueParser<Value = Decider> {
    let values = [
        ("rule", "The mode or a rule"),
        ("grant", "A grant made earlier"),
        ("judge", "The judge"),
        ("user", "The user, when asked"),
        ("guard", "The sandbox's guard, while the command ran"),
    ];
    one_of(values.map(described))
}

pub fn scope() -> impl TypedValueParser<Value = Scope> {
    let values = [
        ("global", "Your own config, for every project"),
        ("project", "The project's shared config, .pi/pi-perm.toml"),
        (
            "local",
            "Your config for this project, .pi/pi-perm.local.toml",
        ),
    ];
    one_of(values.map(described))
}

pub fn file_operation() -> impl TypedValueParser<Value = Operation> {
    one_of(["read", "write", "edit", "list"].map(PossibleValue::new))
}
