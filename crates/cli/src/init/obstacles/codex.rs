//! Checks that Codex trusts the project and each of fileward's hooks, and has hooks turned on.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Problem, Settings, bom, comment, disabled, path_from_env, unreadable};
use crate::host::Host;
use crate::init::hooks::{self, Group};

pub fn find(root: &Path, text: &str) -> Vec<Problem> {
    let [project, user, system] =
        [root.join(".codex"), path_from_env("CODEX_HOME", ".codex"), "/etc/codex".into()]
            .map(config);
    let mut problems: Vec<_> =
        bom(Host::Codex, text).into_iter().chain(comment(Host::Codex, text)).collect();

    let feature = [&project, &user, &system].into_iter().find_map(|it| {
        let names = ["hooks", "codex_hooks"].into_iter();
        names
            .filter_map(|name| Some((it.value["features"][name].as_bool()?, name, &it.path)))
            .next()
    });
    if let Some((false, name, path)) = feature {
        problems.push(disabled(&format!("`features.{name}`"), path));
    }

    let work_tree = root.ancestors().find(|it| it.join(".git").exists()).unwrap_or(root);
    let main = main_work_tree(work_tree).unwrap_or(work_tree.into());
    let level = |folder: &Path| user.value["projects"][folder.to_str()?]["trust_level"].as_str();
    if [root, work_tree, &main].into_iter().find_map(level) != Some("trusted") {
        problems.push(Problem::new("not_trusted", "Trust this project when `codex` asks."));
    }

    let folder = main.join(root.strip_prefix(work_tree).unwrap_or(root));
    let file = Settings::read(folder.join(crate::init::file(Host::Codex)));
    let keys = file.value.as_object().into_iter().flat_map(|it| it.keys());
    for key in keys.filter(|key| !["description", "hooks"].contains(&key.as_str())) {
        problems.push(unreadable(Host::Codex, &format!("the key {key:?}")));
    }
    problems.extend(hook_trust(&file, &user));
    problems
}

fn hook_trust(file: &Settings, user: &Settings) -> Option<Problem> {
    let path = file.path.display();
    for group in hooks::groups(Host::Codex) {
        let mut list = file.value["hooks"][group.event].as_array().into_iter().flatten();
        let Some(index) = list.position(|entry| *entry == json!(group)) else {
            let message = format!(
                "In a linked worktree Codex reads the main one's {path}. Run `fileward init` there."
            );
            return Some(Problem::new("not_set_up", message));
        };
        let event = snake_case(group.event);
        let state = &user.value["hooks"]["state"][format!("{path}:{event}:{index}:0")];
        if state["enabled"] == false {
            return Some(disabled("`hooks.state`", &user.path));
        }
        if state["trusted_hash"] != fingerprint(&event, &group) {
            let message = "Review and trust fileward's hooks with `/hooks` in `codex`.";
            return Some(Problem::new("not_trusted", message));
        }
    }
    None
}

/// What Codex stores when the user trusts a hook: a hash of its settings, with sorted keys.
fn fingerprint(event: &str, group: &Group) -> String {
    let mut identity = json!(group);
    identity["event_name"] = event.into();
    identity["hooks"][0]["async"] = false.into();
    identity.sort_all_objects();
    let hash = Sha256::digest(identity.to_string());
    hash.iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

fn snake_case(name: &str) -> String {
    let words = name.char_indices().flat_map(|(at, letter)| {
        [(at > 0 && letter.is_uppercase()).then_some('_'), Some(letter.to_ascii_lowercase())]
    });
    words.flatten().collect()
}

/// Finds the main work tree from a linked one, whose `.git` file names `MAIN/.git/worktrees/NAME`.
fn main_work_tree(linked: &Path) -> Option<PathBuf> {
    let pointer = fs::read_to_string(linked.join(".git")).ok()?;
    let git = linked.join(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let worktrees = git.parent().filter(|it| it.ends_with(".git/worktrees"))?;
    worktrees.ancestors().nth(2).map(PathBuf::from)
}

fn config(folder: PathBuf) -> Settings {
    let path = folder.join("config.toml");
    let text = fs::read_to_string(&path).unwrap_or_default();
    Settings { path, value: toml::from_str::<Value>(&text).unwrap_or_default() }
}
