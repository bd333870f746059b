//! What a command cannot do, by any route, when the classifier cannot see into it.

#[path = "../common/mod.rs"]
mod common;

mod attempt;
mod git;
mod git_settings;
mod grants;
#[cfg(target_os = "linux")]
mod guard;
mod home;
mod hooks;
#[cfg(target_os = "linux")]
mod link_local;
#[cfg(target_os = "linux")]
mod linux;
mod network;
mod processes;
mod protected;
mod proxy;
mod read_only;
#[cfg(target_os = "linux")]
mod rules_and_git;
mod secrets;
mod way_out;
