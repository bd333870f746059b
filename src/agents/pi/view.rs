//! A session as the extension shows it to the user and the model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::PRESENTATION;
use super::session::{BYPASS, Session};
use crate::policy::Mode;
use crate::policy::access::Zone;
use crate::text::printable;

/// How a built-in mode is presented.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Look {
    label: String,
    colour: String,
    briefing: String,
}

#[derive(Serialize)]
struct ModeView {
    name: String,
    aliases: Vec<String>,
    description: String,
    label: String,
    colour: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    mode: ModeView,
    modes: Vec<ModeView>,
    next: &'static str,
    previous: String,
    briefing: String,
    plan_file: String,
    footer: bool,
    leave_tools: Vec<String>,
    zones: [(&'static str, String); 3],
    profiles: Vec<String>,
    notices: Vec<String>,
    env: BTreeMap<&'static str, String>,
}

impl View {
    pub fn of(session: &Session) -> Self {
        let Session {
            policy,
            record,
            plan_file,
            ..
        } = session;
        let (mode, catalog, settings) = (&policy.mode, &policy.config.catalog, policy.config.pi());
        let cycle = &PRESENTATION.cycle;
        let place = |name: &str| cycle.iter().position(|it| it == name);
        let describe = |mode: &Mode| {
            let look = PRESENTATION.modes.get(&mode.name);
            ModeView {
                name: mode.name.clone(),
                aliases: catalog
                    .aliases_of(&mode.name)
                    .into_iter()
                    .map(Into::into)
                    .collect(),
                description: printable(&mode.description).into_owned(),
                label: look.map_or(format!("● {}", printable(&mode.name)), |it| {
                    it.label.clone()
                }),
                colour: look.map_or("accent", |it| &it.colour),
            }
        };

        let mut names = catalog.mode_names();
        names.sort_by_key(|name| place(name).unwrap_or(cycle.len()));
        let modes = names.into_iter().filter_map(|name| catalog.mode(name).ok());
        let mut ahead = cycle.iter().skip(place(&mode.name).map_or(0, |at| at + 1));
        let next = ahead.find(|name| *name != BYPASS || settings.bypass || record.bypassed);

        let plan_file = plan_file.to_string_lossy().into_owned();
        let advice = PRESENTATION
            .modes
            .get(&mode.name)
            .map_or(&mode.description, |it| &it.briefing);
        let advice = advice.replace("{plan}", &plan_file);
        // Leaving plan mode must not land the user in bypass unawares.
        let is_tame = |name: &&String| place(name).is_some() && *name != BYPASS;
        Self {
            mode: describe(mode),
            modes: modes.map(|mode| describe(&mode)).collect(),
            next: next.unwrap_or(&cycle[0]),
            previous: record
                .previous_mode
                .as_ref()
                .filter(is_tame)
                .unwrap_or(&cycle[0])
                .clone(),
            briefing: format!(
                "{}\nThe permission mode is {}. {advice}",
                PRESENTATION.briefing, mode.name
            ),
            plan_file,
            footer: settings.footer,
            leave_tools: settings.leave_tools,
            zones: Zone::ALL.map(|zone| (zone.name(), mode.profile(zone).name.clone())),
            profiles: catalog.profiles().map(|profile| profile.name).collect(),
            notices: policy.notices(),
            env: session.variables().into(),
        }
    }
}
