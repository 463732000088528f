//! Runs the rounds of one program on one row, on files of its own.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use super::rows::Row;
use crate::client::{Client, Face, SESSION, Settings};
use crate::floor;
use crate::pi::Pi;
use crate::programs::{Peer, Programs};
use crate::stats::Samples;
use crate::work::{Audit, KB, Shape, Until, Work};

/// Who does the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Who {
    Fileward { sync: bool },
    Floor { sync: bool },
    Peer(Peer),
}

impl Who {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fileward { sync: true } => "fileward",
            Self::Fileward { sync: false } => "fileward --no-sync",
            Self::Floor { sync: true } => "floor, synced",
            Self::Floor { sync: false } => "floor, unsynced",
            Self::Peer(peer) => peer.name(),
        }
    }
}

impl Serialize for Who {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The programs that are available for the comparison.
pub struct Field {
    pub programs: Programs,
    pub peers: Vec<Peer>,
    pub fileward: PathBuf,
    pub bare_edit: PathBuf,
}

impl Field {
    /// Who takes part in a row.
    pub fn entrants(&self, row: &Row) -> Vec<Who> {
        let peers = self.peers.iter().filter(|peer| match row.face {
            Face::Library => **peer == Peer::Pi,
            Face::Mcp => Peer::SERVERS.contains(peer),
            Face::Cli => false,
        });
        let mut all = [true, false].map(|sync| Who::Fileward { sync }).to_vec();
        all.extend(peers.copied().map(Who::Peer));
        if row.face != Face::Mcp {
            all.extend([true, false].map(|sync| Who::Floor { sync }));
        }
        all
    }

    async fn client(&self, who: Who, face: Face, root: &Path) -> Result<Client> {
        match who {
            Who::Fileward { sync } => {
                Client::open(face, &self.fileward, root, Settings::syncing(sync)).await
            }
            Who::Floor { sync } => Ok(Client::bare_program(&self.bare_edit, sync)),
            Who::Peer(peer) => Client::peer_server(self.programs.server(peer, root)).await,
        }
    }
}

/// What one contender did on one row.
#[derive(Serialize)]
pub struct Score {
    pub who: Who,
    /// Edits or starts per second, for each round.
    pub rates: Samples,
    /// For each round, the share of its time in which the harness's own thread was running.
    pub driver_load: Samples,
    pub audit: Audit,
    /// Why it stopped early.
    pub failure: Option<String>,
}

impl Score {
    /// The median rate. It counts only if all the work was done and kept.
    pub fn rate(&self) -> Option<f64> {
        (self.failure.is_none() && self.audit.is_clean()).then(|| self.rates.median())
    }
}

enum Engine {
    Client(Box<Client>),
    Pi(Box<Pi>),
    Loop {
        sync: bool,
    },
    /// A new server for each sample.
    Starts,
}

pub struct Contender<'a> {
    field: &'a Field,
    engine: Engine,
    work: Work,
    score: Score,
}

impl<'a> Contender<'a> {
    pub async fn start(field: &'a Field, who: Who, row: &Row, folder: &Path) -> Result<Self> {
        let work = Work::create(folder, row.shape.unwrap_or(Shape::single(8 * KB)))?;
        let engine = match (who, row.face) {
            _ if row.shape.is_none() => Engine::Starts,
            (Who::Peer(Peer::Pi), _) => Engine::Pi(Pi::start(&field.programs, &work)?.into()),
            (Who::Floor { sync }, Face::Library) => Engine::Loop { sync },
            _ => {
                let client = field.client(who, row.face, work.root()).await?;
                client.read_all(SESSION, &work).await?;
                Engine::Client(client.into())
            }
        };
        let (rates, driver_load, audit, failure) = Default::default();
        Ok(Self { field, engine, work, score: Score { who, rates, driver_load, audit, failure } })
    }

    pub fn who(&self) -> Who {
        self.score.who
    }

    /// Works for about `time`. A failure ends this contender's part in the row.
    pub async fn round(&mut self, time: Duration, counted: bool) {
        if self.score.failure.is_some() {
            return;
        }
        let (start, driver_start) = (Instant::now(), thread_seconds());
        match self.rate(time).await {
            Ok(rate) if counted => {
                let load = (thread_seconds() - driver_start) / start.elapsed().as_secs_f64();
                self.score.rates.0.push(rate);
                self.score.driver_load.0.push(load);
            }
            Ok(_) => {}
            Err(error) => self.score.failure = Some(format!("{error:#}")),
        }
    }

    async fn rate(&mut self, time: Duration) -> Result<f64> {
        let (work, until) = (&mut self.work, Until::after(time));
        let (before, start) = (work.done(), Instant::now());
        let taken = match &mut self.engine {
            Engine::Client(client) => client.run(work, until).await.map(|()| start.elapsed())?,
            Engine::Loop { sync } => floor::run(work, *sync, until).map(|()| start.elapsed())?,
            Engine::Pi(pi) => pi.edit(work, time).await?,
            Engine::Starts => return self.start_rate(until).await,
        };
        Ok((work.done() - before) as f64 / taken.as_secs_f64())
    }

    async fn start_rate(&self, until: Until) -> Result<f64> {
        let mut times = Samples::default();
        while !until.reached(times.0.len() as u64) {
            let start = Instant::now();
            let server = self.field.client(self.who(), Face::Mcp, self.work.root()).await?;
            times.0.push(start.elapsed().as_secs_f64());
            server.close().await?;
        }
        Ok(1.0 / times.median())
    }

    /// Stops the program, and checks its files.
    pub async fn finish(self) -> Result<Score> {
        if let Engine::Client(client) = self.engine {
            client.close().await?;
        }
        Ok(Score { audit: self.work.audit()?, ..self.score })
    }
}

fn thread_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
