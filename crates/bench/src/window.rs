//! `window`: for how long before each rename a write by a program that takes no lock is lost.
//!
//! Such a program appends at random moments while fileward commits without a break. The share of
//! its appends that is lost, times the length of a commit, is the length of the window.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use fileward::EditRequest;
use serde::Serialize;

use crate::client::Settings;
use crate::output::{Common, count, table, time};
use crate::work::KB;

const APPENDS: usize = 2000;

/// The options of `window`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
struct Window {
    setting: &'static str,
    commits: usize,
    lost: usize,
    seconds: f64,
}

/// Measures the window with and without the sync.
pub async fn run(options: Options) -> Result<()> {
    let settings = [("defaults", true), ("--no-sync", false)];
    let mut windows = Vec::new();
    for (setting, sync) in options.common.choose(settings, |(name, _)| name.to_string())? {
        windows.push(measure(setting, sync, options.common.dir()).await?);
    }
    let rows = windows.iter().map(|window| {
        let [commits, lost] = [window.commits, window.lost].map(|number| count(number as f64));
        [window.setting.into(), commits, format!("{lost} of {APPENDS}"), time(window.seconds)]
    });
    let markdown = table(["setting", "commits", "outside writes lost", "window"], rows);
    options.common.publish("window", &markdown, &windows)
}

async fn measure(setting: &'static str, sync: bool, folder: &Path) -> Result<Window> {
    let root = tempfile::tempdir_in(folder)?;
    let path = root.path().join("f");
    fs::write(&path, format!("<0>\n{}", "filler.\n".repeat(KB)))?;
    let ward = Settings::syncing(sync).builder(root.path()).build()?;

    let (start, target) = (Instant::now(), path.clone());
    let outsider = std::thread::spawn(move || {
        (0..APPENDS).try_for_each(|_| {
            std::thread::sleep(Duration::from_micros(fastrand::u64(..8000)));
            OpenOptions::new().append(true).open(&target)?.write_all(b"+\n")
        })
    });
    let mut commits = 0;
    while !outsider.is_finished() {
        let (old, new) = (format!("<{commits}>"), format!("<{}>", commits + 1));
        ward.edit(EditRequest::new("f").replace(old, new)).await?;
        commits += 1;
    }
    let cycle = start.elapsed().as_secs_f64() / commits as f64;
    outsider.join().expect("the loop does not panic")?;
    ward.shutdown().await;
    let lost = APPENDS - fs::read_to_string(path)?.matches('+').count();
    Ok(Window { setting, commits, lost, seconds: cycle * lost as f64 / APPENDS as f64 })
}
