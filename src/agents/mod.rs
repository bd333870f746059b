//! One adapter for each agent: its tool names, path spellings, wire format and installer.
//!
//! An adapter translates a tool call into a [`Request`](crate::policy::Request) and draws the
//! engine's answer. It decides nothing.

pub mod pi;
