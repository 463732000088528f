//! Repeats one operation through one interface, and checks the files afterwards.

use std::cell::Cell;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fileward::{EditRequest, Error, Fileward, HistoryRequest, WatchRequest};
use futures_util::StreamExt;
use futures_util::future::{try_join, try_join_all};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::cases::Operation;
use super::step::{OLDEST, OTHER, step};
use crate::client::{Call, Client, Face, SESSION, Settings};
use crate::stats::Samples;
use crate::work::{KB, Lane, Shape, Until, Work};

const EVENT_WAIT: Duration = Duration::from_secs(10);

/// How to reach fileward, and for how long to time it.
pub struct Trial<'a> {
    pub face: Face,
    pub binary: &'a Path,
    pub sync: bool,
    pub time: Duration,
}

impl Trial<'_> {
    /// The seconds that each call took.
    pub async fn run(&self, operation: Operation, work: &mut Work) -> Result<Samples> {
        use Operation::*;
        let merge = matches!(operation, Merge | MergeMoved | Processes | News | Names);
        let globs = if let Policy(globs) = operation { globs } else { 0 };
        let (root, settings) = (work.root().to_owned(), Settings { sync: self.sync, merge, globs });
        let open = async || Client::open(self.face, self.binary, &root, settings).await;
        let samples = if operation == Processes {
            self.one_program_per_lane(open, work).await?
        } else {
            let client = open().await?;
            client.read_all(SESSION, work).await?;
            if merge {
                client.read_all(OTHER, work).await?;
            } else if operation == Write {
                read_every_page(&client, work).await?;
            } else if globs > 0 {
                let refusal = client.call(SESSION, Call::Read(root.join("a.secret0"))).await.err();
                let refusal = refusal.and_then(|it| it.downcast().ok());
                ensure!(
                    matches!(refusal, Some(Error::PermissionDenied(_))),
                    "no policy is in force"
                );
            }
            let samples = match operation {
                Quiet => self.beside(&client, work).await?,
                Event => self.events(&client, work).await?,
                Proposal => {
                    let (agent, lane) = (client.ward()?.session(SESSION)?, &mut work.lanes[0]);
                    self.repeat(async || timed(approve(&agent, lane)).await).await?
                }
                _ => self.repeat(async || step(operation, &client, work).await).await?,
            };
            client.close().await?;
            samples
        };
        work.verify()?;
        Ok(samples)
    }

    /// The first call is a warm-up. It is only counted if there was no time for a second one.
    async fn repeat(&self, mut step: impl AsyncFnMut() -> Result<Duration>) -> Result<Samples> {
        let (until, mut samples) = (Until::after(self.time), Samples::default());
        while !until.reached(samples.0.len() as u64) {
            samples.0.push(step().await?.as_secs_f64());
        }
        if samples.0.len() > 1 {
            samples.0.swap_remove(0);
        }
        Ok(samples)
    }

    async fn one_program_per_lane(
        &self,
        open: impl AsyncFn() -> Result<Client>,
        work: &mut Work,
    ) -> Result<Samples> {
        let mut programs = Vec::new();
        for number in 0..work.lanes.len() {
            let (client, session) = (open().await?, format!("agent-{number}"));
            client.read_all(&session, work).await?;
            programs.push((client, session));
        }
        let all =
            programs.into_iter().zip(&mut work.lanes).map(async |((client, session), lane)| {
                let samples =
                    self.repeat(async || timed(client.advance(&session, lane)).await).await?;
                client.close().await.map(|()| samples.0)
            });
        Ok(Samples(try_join_all(all).await?.concat()))
    }

    /// Times each edit until its event has arrived. The library's watcher is on the same instance,
    /// and the CLI's is a `fileward watch` that keeps running.
    async fn events(&self, client: &Client, work: &mut Work) -> Result<Samples> {
        let (root, lane) = (work.root().to_owned(), &mut work.lanes[0]);
        let mut watcher = None;
        let mut events = if self.face == Face::Library {
            client.ward()?.watch(WatchRequest::new()).await?.map(|it| it.to_string()).boxed()
        } else {
            // Starting after a known change means that no event is missed while the process starts.
            client.advance(SESSION, lane).await?;
            let ward = Fileward::open(&root)?;
            let newest = ward.history(HistoryRequest::new().limit(1)).await?.changes[0].id;
            ward.shutdown().await;
            let mut command = Settings::syncing(self.sync).command(self.binary, &root);
            command.args(["watch", "--after", &newest.to_string()]).stdout(Stdio::piped());
            let output = watcher.insert(command.spawn()?).stdout.take().context("no pipe")?;
            let lines = BufReader::new(output).lines();
            futures_util::stream::unfold(lines, async |mut lines| {
                Some((lines.next_line().await.ok()??, lines))
            })
            .boxed()
        };
        let mut edit = async || {
            client.advance(SESSION, lane).await?;
            let event = tokio::time::timeout(EVENT_WAIT, events.next()).await?.unwrap_or_default();
            ensure!(event.contains(SESSION) && event.contains("file_0.rs"), "wrong event: {event}");
            Ok(())
        };
        self.repeat(async || timed(edit()).await).await
    }

    /// Times edits of a small file for as long as the lanes of `load` keep running.
    async fn beside(&self, client: &Client, load: &mut Work) -> Result<Samples> {
        let mut quiet = Work::create(load.root(), Shape::single(8 * KB))?;
        client.read_all(SESSION, &quiet).await?;
        let loaded = Cell::new(true);
        let background = async {
            client.run(load, Until::after(self.time * 2)).await.map(|()| loaded.set(false))
        };
        let foreground = async {
            let mut samples = Samples::default();
            while loaded.get() {
                let time = timed(client.advance(SESSION, &mut quiet.lanes[0])).await?;
                samples.0.push(time.as_secs_f64());
            }
            Ok(samples)
        };
        let ((), samples) = try_join(background, foreground).await?;
        quiet.verify().map(|()| samples)
    }
}

async fn timed<T>(call: impl Future<Output = Result<T>>) -> Result<Duration> {
    let start = Instant::now();
    call.await.map(|_| start.elapsed())
}

/// Proposes the lane's next edit, looks at its diff as a person would, and commits it.
async fn approve(agent: &Fileward, lane: &mut Lane) -> Result<()> {
    let (old, new) = lane.next_edit();
    let proposal = agent.propose(EditRequest::new(&lane.path).replace(old, &new)).await?;
    ensure!(proposal.diff().contains(&new), "the proposal does not show the edit");
    proposal.commit().await?;
    lane.done += 1;
    Ok(())
}

/// A `write` needs a read of the whole file, which takes several calls because MCP caps each reply.
async fn read_every_page(client: &Client, work: &Work) -> Result<()> {
    const PAGE: usize = 100;
    let lines = work.text(&work.lanes).lines().count() as u64;
    for offset in (1..=lines).step_by(PAGE) {
        let path = work.lanes[0].path.clone();
        client.call(SESSION, Call::Page { path, offset, limit: PAGE as u64 }).await?;
    }
    Ok(())
}

/// Gives the history that many changes: one by [`OLDEST`], then edits of one file.
pub async fn fill_history(work: &mut Work, changes: usize) -> Result<()> {
    const BATCH: usize = 2000;
    let ward = Fileward::builder(work.root()).sync(false).build()?;
    ward.session(OLDEST)?.append(OLDEST, "first\n").await?;
    let lane = &mut work.lanes[0];
    for first in (1..changes).step_by(BATCH) {
        let edits = (first..changes.min(first + BATCH)).map(|_| {
            let (old, new) = lane.next_edit();
            lane.done += 1;
            ward.edit(EditRequest::new(&lane.path).replace(old, new))
        });
        try_join_all(edits).await?;
    }
    let oldest = ward.history(HistoryRequest::new().by(OLDEST)).await?;
    ward.shutdown().await;
    ensure!(oldest.changes.len() == 1, "the store does not keep {changes} changes");
    Ok(())
}
