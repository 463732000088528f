//! Checks that Gemini CLI trusts the folder, and that no setting turns its hooks off.

use std::env;
use std::path::{Path, PathBuf};

use super::{Problem, Settings, bom, disabled, path_from_env};
use crate::host::Host;

const SYSTEM: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/GeminiCli/settings.json",
    false => "/etc/gemini-cli/settings.json",
};

pub fn find(root: &Path, text: &str) -> Vec<Problem> {
    let home = path_from_env("GEMINI_CLI_HOME", "").join(".gemini");
    let [system, project, user] = [
        path_from_env("GEMINI_CLI_SYSTEM_SETTINGS_PATH", SYSTEM),
        root.join(".gemini/settings.json"),
        home.join("settings.json"),
    ]
    .map(Settings::read);
    let layers = [&system, &project, &user];

    let mut problems = Vec::from_iter(bom(Host::Gemini, text));
    let enabled = layers.iter().find_map(|it| Some((it.flag("/hooksConfig/enabled")?, &it.path)));
    if let Some((false, path)) = enabled {
        problems.push(disabled("`hooksConfig.enabled`", path));
    }
    for settings in layers {
        if settings.list("/hooksConfig/disabled").any(|name| name == "fileward") {
            problems.push(disabled("`hooksConfig.disabled`", &settings.path));
        }
    }

    let asks = [&system, &user].iter().find_map(|it| it.flag("/security/folderTrust/enabled"));
    let is_trusted = match env::var("GEMINI_CLI_TRUST_WORKSPACE").as_deref() {
        _ if env::var("GEMINI_RESTRICTED_MODE").as_deref() == Ok("true") => false,
        Ok("true") => true,
        Ok("false") => false,
        _ => asks == Some(false) || is_listed_as_trusted(root, &home),
    };
    if !is_trusted {
        let message = "Trust this folder when `gemini` asks, or with `/permissions trust`.";
        problems.push(Problem::new("not_trusted", message));
    }
    problems
}

/// Of the rules that cover the folder, the one with the longest path decides.
fn is_listed_as_trusted(root: &Path, home: &Path) -> bool {
    let file = env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(PathBuf::from);
    let rules = Settings::read(file.unwrap_or(home.join("trustedFolders.json"))).value;
    let covering = rules.as_object().into_iter().flatten().filter(|(path, level)| {
        let folder = Path::new(path).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        folder.and_then(|it| it.canonicalize().ok()).is_some_and(|it| root.starts_with(it))
    });
    covering.max_by_key(|(path, _)| path.len()).is_some_and(|(_, level)| level != "DO_NOT_TRUST")
}
