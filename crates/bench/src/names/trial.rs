//! Plays two changes through the library, as two sessions that work at the same time.

use std::fs;

use anyhow::{Context, Result, ensure};
use fileward::{Fileward, Transaction};

use super::git::Change;

/// The notices about names that two changes bring, when `second` lands after `first`.
///
/// Each session first reads its own files and those in `shared`, or all files if that is empty.
pub async fn play(first: &Change, second: &Change, shared: &[&String]) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    let untouched = second.iter().filter(|(path, _)| !first.contains_key(*path));
    let mut files = Vec::new();
    for (path, [old, _]) in first.iter().chain(untouched) {
        let Some(old) = old else { continue };
        let file = folder.path().join(path);
        fs::create_dir_all(file.parent().context("a file has no folder")?)?;
        fs::write(file, old)?;
        files.push(path);
    }
    let ward = Fileward::builder(folder.path()).sync(false).build()?;
    let sessions = [(ward.session("first")?, first), (ward.session("second")?, second)];
    for (session, change) in &sessions {
        for path in &files {
            if shared.is_empty() || shared.contains(path) || change.contains_key(*path) {
                session.read_bytes(path).await?;
            }
        }
    }
    let mut notices = Vec::new();
    for (session, change) in sessions {
        let mut steps = Transaction::new();
        for (path, sides) in change {
            steps = match sides.clone() {
                [None, Some(new)] => {
                    // A session must have seen that a file is gone before it may create it anew.
                    ensure!(session.read_bytes(path).await.is_err(), "{path} is in the way");
                    steps.create(path, new)
                }
                [_, Some(new)] => steps.update(path, move |_| Ok(new.clone())),
                [_, None] => {
                    // Only a file that is fresh can be removed.
                    notices.extend(session.read_bytes(path).await?.notices);
                    steps.remove(path)
                }
            };
        }
        notices.extend(session.transact(steps).await?.notices);
    }
    ward.shutdown().await;
    notices.retain(|notice| notice.starts_with("The name `"));
    Ok(notices)
}
