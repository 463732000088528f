//! Finds the settings that turn Claude Code's hooks off.

use std::path::Path;

use super::{Problem, Settings, comment, disabled, path_from_env};
use crate::host::Host;

const MANAGED: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/ClaudeCode/managed-settings.json",
    false => "/etc/claude-code/managed-settings.json",
};

pub fn find(root: &Path, text: &str) -> Vec<Problem> {
    let [managed, local, project, user] = [
        MANAGED.into(),
        root.join(".claude/settings.local.json"),
        root.join(".claude/settings.json"),
        path_from_env("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
    ]
    .map(Settings::read);

    // The project's shared settings can turn hooks off, but not on again.
    let is_off = |settings: &Settings| settings.flag("/disableAllHooks");
    let decider =
        ([&managed, &local].into_iter().find(|it| is_off(it).is_some()))
            .or([&project, &user].into_iter().find(|it| is_off(it) == Some(true)));
    let off = decider.filter(|it| is_off(it) == Some(true));
    let only_managed = managed.flag("/allowManagedHooksOnly") == Some(true);
    [
        comment(Host::Claude, text),
        off.map(|settings| disabled("`disableAllHooks`", &settings.path)),
        only_managed.then(|| disabled("`allowManagedHooksOnly`", &managed.path)),
    ]
    .into_iter()
    .flatten()
    .collect()
}
