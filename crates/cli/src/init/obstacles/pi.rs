//! Checks that pi trusts the project, and that no setting turns the extension off.

use std::path::Path;

use super::{Problem, Settings, disabled, path_from_env};

pub fn find(root: &Path) -> Vec<Problem> {
    let home = path_from_env("PI_CODING_AGENT_DIR", ".pi/agent");
    let [project, user, trust] =
        [root.join(".pi/settings.json"), home.join("settings.json"), home.join("trust.json")]
            .map(Settings::read);

    let mut problems = Vec::new();
    // `pi config` disables an extension by listing it with such a prefix.
    if project
        .list("/extensions")
        .any(|it| it.starts_with(['-', '!']) && it.ends_with("/fileward.ts"))
    {
        problems.push(disabled("`extensions`", &project.path));
    }
    let nearest = root.ancestors().find_map(|folder| trust.value[folder.to_str()?].as_bool());
    if !nearest.unwrap_or(user.value["defaultProjectTrust"] == "always") {
        let message = "Trust this project when `pi` asks, or with `/trust`. Until then, `pi -p` \
                       loads fileward only with --approve.";
        problems.push(Problem::new("not_trusted", message));
    }
    problems
}
