//! `fileward demo` makes the same edits with plain writes and through fileward, and compares what
//! is left. Two short examples follow: a merge and an undo, and one commit for each agent.

mod commits;
mod race;
mod story;
mod tree;

use std::fmt::Write;
use std::io;
use std::path::Path;

use fileward::Result;
use serde::Serialize;

use crate::FAILED;
use crate::args::{Demo, Options};
use crate::output::Output;
use crate::sys::signals::{self, Signals};
use race::{Guarded, Race, Tally};
use tree::Tree;

#[derive(Serialize)]
struct Report {
    agents: u32,
    files: usize,
    edits: u32,
    pause_ms: f64,
    plain: Tally,
    fileward: Guarded,
    story: Vec<String>,
    commits: Vec<String>,
}

/// Returns the exit status: a failure if fileward lost or damaged anything.
pub async fn run(demo: Demo, options: &Options, output: Output) -> Result<u8> {
    let mut signals = Signals::catch()?;
    let scratch = tempfile::Builder::new().prefix("fileward-demo-").tempdir().map_err(|cause| {
        io::Error::other(format!("Cannot make a scratch folder: {cause}. Set TMPDIR to another."))
    })?;
    let report = tokio::select! {
        report = perform(demo, options, scratch.path()) => report?,
        // Returning removes the scratch folder.
        signal = signals.next() => return Ok(signals::exit_status(signal.as_raw())),
    };
    output.result(&report, |report| output.text(&render(report)))?;
    let Tally { lost, damaged_files, .. } = report.fileward.tally;
    Ok(if lost == 0 && damaged_files == 0 { 0 } else { FAILED })
}

async fn perform(demo: Demo, options: &Options, scratch: &Path) -> Result<Report> {
    let edits_each = demo.edits.div_ceil(demo.agents) as usize;
    let tree = match &demo.from {
        Some(folder) => Tree::load(folder, demo.agents, edits_each)?,
        None => Tree::built_in(demo.agents, edits_each),
    };
    let files = tree.files.len();
    let race = Race::new(tree, &demo);
    Ok(Report {
        agents: demo.agents,
        files,
        edits: demo.edits,
        pause_ms: demo.pause.as_micros() as f64 / 1000.0,
        plain: race.plain(&scratch.join("plain")).await?,
        fileward: race.guarded(&scratch.join("guarded"), options).await?,
        story: story::play(&scratch.join("story")).await?,
        commits: commits::play(&scratch.join("commits")).await?,
    })
}

fn render(report: &Report) -> String {
    let Report { agents, files, edits, pause_ms, plain, fileward, story, commits } = report;
    let mut text = format!(
        "{agents} agents make {edits} edits to {files} files, all at once.\n\
         In both runs, each agent pauses {pause_ms} ms between reading a file and changing it.\n\
         That stands for the time that a model takes to write its edit.\n\n"
    );
    text += "               reported done     kept     lost   files damaged   edits/s   kept/s\n";
    for (name, tally) in [("plain writes", plain), ("fileward", &fileward.tally)] {
        let Tally { done, kept, lost, damaged_files, edits_per_second, kept_per_second } = tally;
        let _ = writeln!(
            text,
            "{name:<12}{done:>16}{kept:>9}{lost:>9}{damaged_files:>16}{edits_per_second:>10}\
             {kept_per_second:>9}"
        );
    }
    let Guarded { synced, retries, actors_spawned, actors_reaped, .. } = fileward;
    let syncs = match synced {
        true => "Only fileward waited for each edit to be on disk; --no-sync turns that off.",
        false => "Neither run waited for its edits to be on disk.",
    };
    let _ = writeln!(
        text,
        "\nKept and lost are counted from the bytes on disk. fileward merged edits to different\n\
         lines, and {retries} had to be retried. File actors: {actors_spawned} started, \
         {actors_reaped} stopped.\n{syncs}\n\nOne file, two agents:"
    );
    for line in story {
        let _ = writeln!(text, "  {line}");
    }
    text += "\nBoth edit the file, and then each commits only its own line:\n";
    for line in commits {
        let _ = writeln!(text, "  {line}");
    }
    text
}
