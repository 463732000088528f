//! The demo's race. All agents go through the files in the same order, as in a refactoring, and
//! each edits its own line.
//!
//! Agents on both sides pause between reading a file and changing it, as a model does while it
//! writes its edit. Without the pause, a plain write would rarely overlap with another.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::Path;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use fileward::{EditRequest, Error, Fileward, OnStale, Result};
use futures_util::future::try_join_all;
use indicatif::{ProgressBar, ProgressStyle};
use memchr::memmem;
use serde::Serialize;
use tokio::sync::oneshot;

use super::tree::{self, Tree};
use crate::args::{Demo, Options};
use crate::setup;

/// How often a plain agent looks for its line before it gives up on that edit. It reads an empty
/// file whenever another agent has truncated the file and not yet written it.
const PLAIN_ATTEMPTS: usize = 1000;
/// How long an idle file actor lives. This is short so that even a brief run shows actors being
/// reaped.
const IDLE_TIME: Duration = Duration::from_millis(50);

#[derive(Serialize)]
pub struct Tally {
    pub done: usize,
    pub kept: usize,
    pub lost: usize,
    pub damaged_files: usize,
    pub edits_per_second: u64,
    pub kept_per_second: u64,
}

#[derive(Serialize)]
pub struct Guarded {
    #[serde(flatten)]
    pub tally: Tally,
    pub synced: bool,
    pub retries: u64,
    pub actors_spawned: u64,
    pub actors_reaped: u64,
}

#[derive(Clone)]
pub struct Race {
    tree: Arc<Tree>,
    agents: u32,
    edits: u32,
    pause: Duration,
}

struct Task<'a> {
    id: u32,
    path: &'a Path,
    old: &'a str,
    new: String,
}

impl Race {
    pub fn new(tree: Tree, &Demo { agents, edits, pause, .. }: &Demo) -> Self {
        Self { tree: Arc::new(tree), agents, edits, pause }
    }

    /// Each agent is a thread that reads a file, pauses, and writes the changed text back.
    pub async fn plain(&self, root: &Path) -> Result<Tally> {
        self.tree.write_to(root)?;
        let progress = self.progress("plain writes");
        let start = Arc::new(Barrier::new(self.agents as usize));
        let started = Instant::now();
        let mut agents = Vec::new();
        for agent in 0..self.agents {
            let (race, root) = (self.clone(), root.to_owned());
            let (start, progress) = (start.clone(), progress.clone());
            let (sender, receiver) = oneshot::channel();
            std::thread::Builder::new().spawn(move || {
                start.wait();
                let _ = sender.send(race.plain_agent(agent, &root, &progress));
            })?;
            agents.push(async { receiver.await.map_err(io::Error::other)? });
        }
        let done = try_join_all(agents).await?;
        self.tally(root, &done.concat(), started.elapsed())
    }

    /// Each agent is a session that reads a file, pauses and edits it. It retries if it is refused.
    pub async fn guarded(&self, root: &Path, options: &Options) -> Result<Guarded> {
        self.tree.write_to(root)?;
        let builder = setup::builder_at(root, options).on_stale(OnStale::Merge);
        let ward = builder.idle_time(IDLE_TIME).build()?;
        let progress = self.progress("fileward");
        let started = Instant::now();
        let agents = (0..self.agents).map(|agent| self.guarded_agent(agent, &ward, &progress));
        let done = try_join_all(agents).await?;
        let elapsed = started.elapsed();

        tokio::time::sleep(4 * IDLE_TIME).await;
        let counters = ward.counters();
        ward.shutdown().await;
        Ok(Guarded {
            tally: self.tally(root, &done.concat(), elapsed)?,
            synced: !options.no_sync,
            retries: counters.refusals,
            actors_spawned: counters.spawned_actors,
            actors_reaped: counters.reaped_actors,
        })
    }

    fn plain_agent(&self, agent: u32, root: &Path, progress: &ProgressBar) -> io::Result<Vec<u32>> {
        let mut done = Vec::new();
        for task in self.tasks(agent) {
            let path = root.join(task.path);
            for _ in 0..PLAIN_ATTEMPTS {
                let mut bytes = fs::read(&path)?;
                if let Some(at) = memmem::find(&bytes, task.old.as_bytes()) {
                    std::thread::sleep(self.pause);
                    bytes.splice(at..at + task.old.len(), task.new.bytes());
                    fs::write(&path, bytes)?;
                    done.push(task.id);
                    break;
                }
                std::thread::yield_now();
            }
            progress.inc(1);
        }
        Ok(done)
    }

    async fn guarded_agent(
        &self,
        agent: u32,
        ward: &Fileward,
        progress: &ProgressBar,
    ) -> Result<Vec<u32>> {
        let session = ward.session(&format!("agent-{agent}"))?;
        let mut done = Vec::new();
        for task in self.tasks(agent) {
            loop {
                session.read(task.path).await?;
                // Even a sleep of zero would wait for the timer's next tick.
                if !self.pause.is_zero() {
                    tokio::time::sleep(self.pause).await;
                }
                match session.edit(EditRequest::new(task.path).replace(task.old, &task.new)).await {
                    Ok(_) => break,
                    // Retrying cannot go on for ever, because each refusal means that another
                    // agent's edit succeeded.
                    Err(Error::Stale(_) | Error::Conflict(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            done.push(task.id);
            progress.inc(1);
        }
        Ok(done)
    }

    fn tasks(&self, agent: u32) -> impl Iterator<Item = Task<'_>> {
        let ids = (agent..self.edits).step_by(self.agents as usize);
        ids.zip(self.tree.files.iter().cycle()).map(move |(id, file)| {
            let old = &file.anchors[agent as usize % file.anchors.len()];
            Task { id, path: &file.path, old, new: format!("{old}{}", tree::mark(id)) }
        })
    }

    fn tally(&self, root: &Path, done: &[u32], elapsed: Duration) -> Result<Tally> {
        let (found, damaged_files) = self.tree.inspect(root)?;
        let found: HashSet<u32> = found.into_iter().collect();
        let kept = done.iter().filter(|id| found.contains(id)).count();
        let per_second = |count: usize| (count as f64 / elapsed.as_secs_f64()) as u64;
        Ok(Tally {
            done: done.len(),
            kept,
            lost: done.len() - kept,
            damaged_files,
            edits_per_second: per_second(done.len()),
            kept_per_second: per_second(kept),
        })
    }

    /// A progress bar. It is drawn on standard error if that is a terminal, and cleared when it is
    /// dropped.
    fn progress(&self, name: &'static str) -> ProgressBar {
        let style = ProgressStyle::with_template("{prefix:<12} {wide_bar} {pos}/{len} edits");
        ProgressBar::new(self.edits.into())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_prefix(name)
    }
}
