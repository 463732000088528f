//! Turns the scores into ratios and tables.

use serde::Serialize;

use super::contender::{Score, Who};
use super::rows::Row;
use crate::output::{count, table, time};

/// All rows on one file system.
#[derive(Serialize)]
pub struct Section {
    pub file_system: String,
    pub rows: Vec<Outcome>,
}

/// One row's scores, and how fileward stands in it.
#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub is_latency: bool,
    pub scores: Vec<Score>,
    standings: Vec<Standing>,
}

/// fileward under one setting, beside the fastest peer or the floor.
#[derive(Serialize)]
struct Standing {
    who: Who,
    rate: f64,
    against: Who,
    against_rate: f64,
    ratio: f64,
}

impl Standing {
    /// Compares fileward with the fastest program that `is_rival` accepts. Returns `None` if either
    /// side has no valid rate.
    fn of(scores: &[Score], sync: bool, is_rival: impl Fn(Who) -> bool) -> Option<Self> {
        let rates = || scores.iter().filter_map(|score| Some((score.who, score.rate()?)));
        let (who, rate) = rates().find(|(who, _)| *who == Who::Fileward { sync })?;
        let (against, against_rate) =
            rates().filter(|(who, _)| is_rival(*who)).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Self { who, rate, against, against_rate, ratio: rate / against_rate })
    }
}

impl Outcome {
    pub fn new(row: &Row, scores: Vec<Score>) -> Self {
        let mut standings = Vec::new();
        for sync in [true, false] {
            standings.extend(Standing::of(&scores, sync, |who| matches!(who, Who::Peer(_))));
            if row.beside_floor.contains(&sync) {
                standings.extend(Standing::of(&scores, sync, |who| who == Who::Floor { sync }));
            }
        }
        Self { name: row.name(), is_latency: row.is_latency(), scores, standings }
    }

    pub fn speed(&self, rate: f64) -> String {
        if self.is_latency { time(1.0 / rate) } else { format!("{}/s", count(rate)) }
    }

    fn score_cells(&self, score: &Score) -> [String; 6] {
        let (speed, spread) = match score.rate() {
            Some(rate) => (self.speed(rate), format!("±{:.0}%", 100.0 * score.rates.spread())),
            None => (fault(score), String::new()),
        };
        let [done, lost] = [score.audit.done, score.audit.lost].map(|edits| count(edits as f64));
        [self.name.clone(), score.who.name().into(), speed, spread, done, lost]
    }

    fn standing_cells(&self, standing: &Standing) -> [String; 5] {
        let setting =
            if standing.who == (Who::Fileward { sync: true }) { "defaults" } else { "--no-sync" };
        let against = format!("{} {}", standing.against.name(), self.speed(standing.against_rate));
        let ratio = format!("{:.2}x", standing.ratio);
        [self.name.clone(), setting.into(), self.speed(standing.rate), against, ratio]
    }
}

/// Why a score has no rate.
pub fn fault(score: &Score) -> String {
    match score.audit {
        audit if audit.lost > 0 => format!("lost {} of {} edits", audit.lost, audit.done),
        audit if audit.damaged_files > 0 => "damaged a file".into(),
        _ => "failed".into(),
    }
}

impl Section {
    pub fn markdown(&self) -> String {
        let scores = || self.rows.iter().flat_map(|row| row.scores.iter().map(move |s| (row, s)));
        let all = table(
            ["work", "program", "median", "spread", "edits", "lost"],
            scores().map(|(row, score)| row.score_cells(score)),
        );
        let failures: String = scores()
            .filter_map(|(row, score)| {
                let (failure, who) = (score.failure.as_ref()?.lines().next()?, score.who.name());
                Some(format!("- {who} stopped on \"{}\": {failure}\n", row.name))
            })
            .collect();
        let standings = table(
            ["work", "setting", "fileward", "beside", "ratio"],
            (self.rows.iter()).flat_map(|row| row.standings.iter().map(|s| row.standing_cells(s))),
        );
        let parts = [all, failures, standings].into_iter().filter(|part| !part.is_empty());
        format!("\n## On {}\n\n{}", self.file_system, parts.collect::<Vec<_>>().join("\n"))
    }
}
