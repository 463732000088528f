//! Counts the verdicts, and describes single trials.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use similar::TextDiff;

use crate::perform::{Outcome, Verdict};
use crate::request::{Request, Tool};
use crate::trial::{Course, Trial};
use crate::{ann, bob};

const MOST_LINES_SHOWN: usize = 60;

#[derive(Default)]
struct Counts {
    right: u32,
    refused: u32,
    wrong: u32,
}

impl Counts {
    fn add(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Right => self.right += 1,
            Verdict::Refused => self.refused += 1,
            Verdict::Wrong => self.wrong += 1,
        }
    }

    fn percent_landed(&self) -> f64 {
        100.0 * f64::from(self.right) / f64::from(self.right + self.refused + self.wrong)
    }
}

#[derive(Default)]
pub struct Tally {
    by_call: BTreeMap<(Course, Tool), Counts>,
    by_ann: BTreeMap<ann::Change, Counts>,
    /// Trials in which Bob makes two changes count under both.
    by_bob: BTreeMap<bob::Change, Counts>,
    colliding_by_call: BTreeMap<(Course, Tool), Counts>,
    colliding_by_bob: BTreeMap<bob::Change, Counts>,
}

impl Tally {
    pub fn add(&mut self, trial: &Trial, verdict: Verdict) {
        let call = (trial.course, trial.tool);
        if trial.answers.is_empty() {
            self.colliding_by_call.entry(call).or_default().add(verdict);
            self.colliding_by_bob.entry(*trial.bob.last().unwrap()).or_default().add(verdict);
        } else {
            self.by_call.entry(call).or_default().add(verdict);
            self.by_ann.entry(trial.ann).or_default().add(verdict);
            for change in &trial.bob {
                self.by_bob.entry(*change).or_default().add(verdict);
            }
        }
    }

    pub fn wrong(&self) -> u32 {
        self.by_call.values().chain(self.colliding_by_call.values()).map(|it| it.wrong).sum()
    }

    pub fn calls_landing_below(&self, percent: f64) -> Vec<(Course, Tool)> {
        let low = self.by_call.iter().filter(|(_, counts)| counts.percent_landed() < percent);
        low.map(|(call, _)| *call).collect()
    }
}

impl Display for Tally {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        table(out, "by call", &self.by_call)?;
        table(out, "by Ann's change", &self.by_ann)?;
        table(out, "by each of Bob's changes", &self.by_bob)?;
        refusal_table(out, "to refuse, by call", &self.colliding_by_call)?;
        refusal_table(out, "to refuse, by Bob's change", &self.colliding_by_bob)
    }
}

fn table(
    out: &mut Formatter,
    title: &str,
    rows: &BTreeMap<impl fmt::Debug, Counts>,
) -> fmt::Result {
    writeln!(out, "\n{title:<26}   right refused   wrong  landed")?;
    for (kind, counts @ Counts { right, refused, wrong }) in rows {
        let (kind, landed) = (format!("{kind:?}"), counts.percent_landed());
        writeln!(out, "  {kind:<24}{right:>8}{refused:>8}{wrong:>8}{landed:>7.1}%")?;
    }
    Ok(())
}

fn refusal_table(
    out: &mut Formatter,
    title: &str,
    rows: &BTreeMap<impl fmt::Debug, Counts>,
) -> fmt::Result {
    writeln!(out, "\n{title:<34} refused   wrong")?;
    for (kind, Counts { refused, wrong, .. }) in rows {
        writeln!(out, "  {:<32}{refused:>8}{wrong:>8}", format!("{kind:?}"))?;
    }
    Ok(())
}

pub fn describe(trial: &Trial, outcome: &Outcome) -> String {
    let Trial { seed, place, course, tool, ann, bob, .. } = trial;
    let way = if trial.bob_bypasses { "straight to disk" } else { "in his session" };
    let mut report = format!(
        "=== {:?}: FILEWARD_REAL_SEEDS={seed}..{}\n\
         {course:?} of {tool:?} in {place}\nAnn: {ann:?}. Bob, {way}: {bob:?}\n",
        outcome.verdict,
        seed + 1
    );
    let mut section = |title: &str, text: &str| {
        report += &format!("--- {title}\n");
        report.extend(text.lines().take(MOST_LINES_SHOWN).flat_map(|line| [line, "\n"]));
        if text.lines().count() > MOST_LINES_SHOWN {
            report += "[cut]\n";
        }
    };
    match &trial.request {
        Request::Edit(edits) => edits.iter().for_each(|(old, new)| {
            section("Ann's old text", old);
            section("Ann's new text", new);
        }),
        Request::Patch(patch) => section("Ann's patch", patch),
        Request::Write => section("Ann's write", &diff(&trial.original, &trial.anns)),
    }
    let seen_by_bob = if *course == Course::Merge { &trial.original } else { &trial.anns };
    section("Bob's change", &diff(seen_by_bob, &trial.bobs));
    match trial.answers.first() {
        Some(answer) => section("expected", &diff(&trial.bobs, answer)),
        None => section("expected", "a refusal"),
    }
    if let Some(error) = &outcome.error {
        section(error.code(), &error.to_string());
    }
    if outcome.verdict == Verdict::Wrong {
        section("what was done", &diff(&trial.bobs, &outcome.text));
    }
    report
}

fn diff(old: &str, new: &str) -> String {
    TextDiff::from_lines(old, new).unified_diff().to_string()
}
