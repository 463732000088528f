//! pi, which runs inside a Node.js process. `pi/driver.mjs` makes the calls and times them there.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::programs::{Peer, Programs};
use crate::work::{DIGITS, Work};

/// The driver's process. It lives through all rounds, so that its compiled code stays warm.
pub struct Pi {
    driver: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Pi {
    pub fn start(programs: &Programs, work: &Work) -> Result<Self> {
        let mut node = programs.node("node");
        // A script that is passed as text resolves its imports from the working folder.
        node.current_dir(programs.peers_folder());
        node.args(["--input-type=module", "--eval", include_str!("../pi/driver.mjs")]);
        node.arg(Peer::Pi.package().0).arg(work.root());
        let mut driver = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(driver.stdout.take().context("no pipe")?).lines();
        Ok(Self { driver, answers })
    }

    /// Runs all lanes through the edit tool for about `time`, and returns how long it took.
    pub async fn edit(&mut self, work: &mut Work, time: Duration) -> Result<Duration> {
        let (seconds, counts): (f64, Vec<u64>) = self.ask("edit", work, time).await?;
        work.lanes.iter_mut().zip(counts).for_each(|(lane, done)| lane.done = done);
        Ok(Duration::from_secs_f64(seconds))
    }

    /// The seconds that each of a series of locks on all the files took, with no work inside them.
    pub async fn empty_turns(&mut self, work: &Work, time: Duration) -> Result<Vec<f64>> {
        self.ask("turns", work, time).await
    }

    async fn ask<T: DeserializeOwned>(
        &mut self,
        job: &str,
        work: &Work,
        time: Duration,
    ) -> Result<T> {
        let order = json!({"job": job, "lanes": work.lanes, "digits": DIGITS, "seconds": time.as_secs_f64()});
        let input = self.driver.stdin.as_mut().context("no pipe")?;
        input.write_all(format!("{order}\n").as_bytes()).await?;
        let answer = self.answers.next_line().await?.context("pi's driver has ended")?;
        Ok(serde_json::from_str(&answer)?)
    }
}
