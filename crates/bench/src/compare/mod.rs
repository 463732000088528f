//! `compare`: fileward, its peers and the floors on the same work, in alternating rounds.

mod chart;
mod contender;
mod report;
mod rows;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde_json::json;

use self::contender::{Contender, Field, Score, Who};
use self::report::{Outcome, Section};
use self::rows::Row;
use crate::output::{Common, file_system, progress, seconds};
use crate::programs::{Peer, Programs, build};
use crate::work::{DISK, TMPFS};

/// The options of `compare`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
    /// The rounds that each program runs on each row
    #[arg(long, value_name = "N", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The length of a round
    #[arg(long, default_value = "0.25", value_parser = seconds)]
    seconds: Duration,
    /// The uncounted work before the first round. Programs on Node.js get four times as much
    #[arg(long, value_name = "SECONDS", default_value = "0.3", value_parser = seconds)]
    warm_up: Duration,
}

/// Runs the comparison. It fails if fileward lost or refused an edit.
pub async fn run(options: Options, programs: Programs) -> Result<()> {
    let rows = options.common.choose(rows::all(), Row::name)?;
    let mut folders = options.common.dirs.clone();
    if folders.is_empty() {
        folders.push(DISK.into());
        folders.extend(Some(PathBuf::from(TMPFS)).filter(|folder| folder.exists()));
    }
    let kinds = folders.iter().map(|folder| file_system(folder)).collect::<Result<Vec<_>>>()?;
    let field = Field {
        peers: programs.available(&Peer::ALL).await,
        fileward: programs.fileward().await?,
        bare_edit: build("fileward-bench", "bare-edit").await?,
        programs,
    };

    let turns: usize = rows.iter().map(|row| field.entrants(row).len()).sum();
    let bar = progress(turns * folders.len() * (usize::from(options.rounds) + 1));
    let mut sections = Vec::new();
    for (folder, file_system) in folders.iter().zip(kinds) {
        let mut section = Section { file_system, rows: Vec::new() };
        for row in &rows {
            let scores = race(&field, row, folder, &options, &bar).await?;
            section.rows.push(Outcome::new(row, scores));
        }
        sections.push(section);
    }
    drop(bar);

    let mut versions: Vec<_> = field.peers.iter().map(|peer| peer.pinned()).collect();
    versions.extend(field.programs.node_version().await.map(|node| format!("Node.js {node}")));
    let mut markdown = format!(
        "Medians of {} rounds of {:?}; ± is half their range. Beside: {}.\n",
        options.rounds,
        options.seconds,
        if field.peers.is_empty() { "no peers".into() } else { versions.join(", ") }
    );
    markdown.extend(sections.iter().map(Section::markdown));
    let results = json!({"peers": versions, "file_systems": sections});
    options.common.publish("compare", &markdown, results)?;
    options.common.save("compare.svg", &chart::draw(&sections[0]))?;

    let mut scores = sections.iter().flat_map(|section| &section.rows).flat_map(|row| &row.scores);
    let sound = scores.all(|score| matches!(score.who, Who::Peer(_)) || score.rate().is_some());
    ensure!(sound, "fileward or a floor lost or refused an edit");
    Ok(())
}

async fn race(
    field: &Field,
    row: &Row,
    folder: &Path,
    options: &Options,
    bar: &ProgressBar,
) -> Result<Vec<Score>> {
    let mut contenders = Vec::new();
    for who in field.entrants(row) {
        contenders.push(Contender::start(field, who, row, folder).await?);
    }
    let count = contenders.len();
    for round in 0..=usize::from(options.rounds) {
        // Each round starts with the next contender, so that none is always first or last.
        for turn in round..round + count {
            let contender = &mut contenders[turn % count];
            bar.set_message(format!("{}: {}", row.name(), contender.who().name()));
            let time = match contender.who() {
                _ if round > 0 => options.seconds,
                Who::Peer(Peer::Pi | Peer::NodeServer) => options.warm_up * 4,
                _ => options.warm_up,
            };
            settle(folder)?;
            contender.round(time, round > 0).await;
            bar.inc(1);
        }
    }
    let mut scores = Vec::new();
    for contender in contenders {
        scores.push(contender.finish().await?);
    }
    Ok(scores)
}

/// Flushes the file system, so that no program pays for what the previous one left unsynced.
fn settle(folder: &Path) -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(std::fs::File::open(folder)?)?;
    #[cfg(not(target_os = "linux"))]
    std::fs::File::open(folder)?.sync_all()?;
    Ok(())
}
