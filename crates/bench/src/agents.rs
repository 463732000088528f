//! `agents`: what a refusal costs. Each agent reads, pauses and edits its own function of one file.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use fileward::{Fileward, tools};
use futures_util::future::try_join_all;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::Value;

use crate::client::{Call, Settings};
use crate::output::{Common, count, progress, table};
use crate::work::{KB, Lane, Shape, Work};

/// The options of `agents`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    team: Team,
}

/// The agents and their habits.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Team {
    /// How many agents share the file
    #[arg(long, value_name = "N", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub agents: u16,
    /// How many edits each lands
    #[arg(long, value_name = "N", default_value_t = 200)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub edits: u16,
    /// The mean pause before each edit, which stands for the model's turn
    #[arg(long, value_name = "MS", default_value_t = 8)]
    pub pause: u64,
}

/// What happens when another agent has changed the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The edit is refused, and the agent reads the file again.
    ReadAgain,
    /// The edit is refused, and the agent repeats it with the version that the refusal offers.
    Retry,
    /// The edit is merged.
    Merge,
}

impl Mode {
    /// All three.
    pub const ALL: [Self; 3] = [Self::ReadAgain, Self::Retry, Self::Merge];

    fn name(self) -> &'static str {
        match self {
            Self::ReadAgain => "reading again",
            Self::Retry => "retrying with the offered version",
            Self::Merge => "merging",
        }
    }
}

/// What the agents' work cost.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Cost {
    /// The edits that are in the file.
    pub landed: u64,
    /// All reads and edits.
    pub calls: u64,
    /// The text of all replies, as a model is shown it.
    pub bytes: u64,
    /// The edits that were refused.
    pub refusals: u64,
}

/// Measures each mode.
pub async fn run(options: Options) -> Result<()> {
    let (modes, team) =
        (options.common.choose(Mode::ALL, |mode| mode.name().into())?, options.team);
    let bar = progress(modes.len() * usize::from(team.agents) * usize::from(team.edits));
    let mut costs = Vec::new();
    for mode in modes {
        bar.set_message(mode.name());
        costs.push((mode, simulate(mode, team, options.common.dir(), &bar).await?));
    }
    drop(bar);
    let rows = costs.iter().map(|(mode, cost)| {
        let [landed, refusals] = [cost.landed, cost.refusals].map(|edits| count(edits as f64));
        let [calls, bytes] = [cost.calls, cost.bytes].map(|sum| sum as f64 / cost.landed as f64);
        [mode.name().into(), landed, refusals, format!("{calls:.2}"), count(bytes)]
    });
    let header = ["mode", "edits landed", "refusals", "calls per edit", "bytes returned per edit"];
    options.common.publish("agents", &table(header, rows), &costs)
}

/// Runs the team on a new 8 KB file in `folder`, and fails unless the file holds all their edits.
pub async fn simulate(mode: Mode, team: Team, folder: &Path, bar: &ProgressBar) -> Result<Cost> {
    let mut work = Work::create(folder, Shape::busy(team.agents.into(), 8 * KB))?;
    let settings = Settings { merge: mode == Mode::Merge, ..Settings::syncing(true) };
    let ward = settings.builder(work.root()).build()?;
    let agents = work.lanes.iter_mut().zip(0..).map(async |(lane, number)| {
        let (ward, random) =
            (ward.session(&format!("agent-{number}"))?, fastrand::Rng::with_seed(number));
        let mut agent = Agent { ward, random, mode, pause: team.pause, cost: Cost::default() };
        for _ in 0..team.edits {
            agent.land_edit(lane).await?;
            bar.inc(1);
        }
        anyhow::Ok(agent.cost)
    });
    let costs = try_join_all(agents).await?;
    ward.shutdown().await;
    work.verify()?;
    let sum = |field: fn(&Cost) -> u64| costs.iter().map(field).sum();
    Ok(Cost {
        landed: sum(|cost| cost.landed),
        calls: sum(|cost| cost.calls),
        bytes: sum(|cost| cost.bytes),
        refusals: sum(|cost| cost.refusals),
    })
}

struct Agent {
    ward: Fileward,
    random: fastrand::Rng,
    mode: Mode,
    pause: u64,
    cost: Cost,
}

impl Agent {
    async fn land_edit(&mut self, lane: &mut Lane) -> Result<()> {
        let mut offered = Value::Null;
        loop {
            if offered.is_null() {
                let read = self.call(Call::Read(lane.path.clone()).into_tool()).await;
                ensure!(!read.is_error, "{}", read.text);
            }
            tokio::time::sleep(Duration::from_micros(self.random.u64(..=self.pause * 2000))).await;
            let (tool, mut arguments) = Call::next_edit(lane).into_tool();
            arguments["version"] = offered.take();
            let reply = self.call((tool, arguments)).await;
            if !reply.is_error {
                lane.done += 1;
                self.cost.landed += 1;
                return Ok(());
            }
            let error = &reply.json["error"];
            ensure!(error["code"] == "stale" || error["code"] == "conflict", "{}", reply.text);
            self.cost.refusals += 1;
            if self.mode == Mode::Retry {
                offered = error["version"].clone();
            }
        }
    }

    async fn call(&mut self, (tool, arguments): (&str, Value)) -> tools::Reply {
        let reply = tools::call(&self.ward, tool, arguments).await;
        self.cost.calls += 1;
        self.cost.bytes += reply.text.len() as u64;
        reply
    }
}
