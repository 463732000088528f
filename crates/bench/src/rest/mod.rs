//! `rest`: the latency of every other operation, through each interface, at two sizes.

mod cases;
mod step;
mod trial;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use self::cases::{Case, Operation};
use self::trial::{Trial, fill_history};
use crate::client::Face;
use crate::output::{Common, count, file_system, progress, seconds, table, time};
use crate::pi::Pi;
use crate::programs::{Peer, Programs};
use crate::stats::Samples;
use crate::work::{Work, real_text};

/// The options of `rest`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
    /// Fill the files with real text from this folder, in place of generated lines
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// For how long each operation is repeated
    #[arg(long, default_value = "0.3", value_parser = seconds)]
    seconds: Duration,
    /// The sizes, as multiples of the usual one
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1,10")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    scale: Vec<u8>,
    /// Run fileward without its sync
    #[arg(long)]
    no_sync: bool,
}

/// One operation at one size through one interface.
struct Job<'a> {
    /// The case's place in the list, and the case at this size.
    case: (usize, &'a Case),
    name: &'static str,
    operation: Operation,
    face: Face,
}

impl Job<'_> {
    fn label(&self) -> String {
        format!("{}, {}, {}", self.face.name(), self.name, self.case.1.size)
    }
}

#[derive(Serialize)]
struct Timing {
    operation: &'static str,
    size: String,
    through: &'static str,
    calls: usize,
    median_seconds: f64,
    /// It is left out if there were fewer than a hundred calls.
    p99_seconds: Option<f64>,
    /// A long stall may delay only one call, and then no percentile shows it.
    worst_seconds: f64,
    failure: Option<String>,
}

impl Timing {
    fn new(job: &Job, through: &'static str, samples: Result<Samples>) -> Self {
        let failure = samples.as_ref().err().map(|error| format!("{error:#}"));
        let samples = samples.unwrap_or_default();
        Self {
            operation: job.name,
            size: job.case.1.size.clone(),
            through,
            calls: samples.0.len(),
            median_seconds: samples.median(),
            p99_seconds: (samples.0.len() >= 100).then(|| samples.percentile(0.99)),
            worst_seconds: samples.percentile(1.0),
            failure,
        }
    }

    fn cells(&self) -> [String; 7] {
        let [median, p99, worst] = match self.failure {
            Some(_) => ["FAILED", "", ""].map(String::from),
            None => [Some(self.median_seconds), self.p99_seconds, Some(self.worst_seconds)]
                .map(|seconds| seconds.map(time).unwrap_or_default()),
        };
        let calls = count(self.calls as f64);
        [self.operation.into(), self.size.clone(), self.through.into(), median, p99, worst, calls]
    }
}

fn jobs(cases: &[Case]) -> Vec<Job<'_>> {
    let mut jobs = Vec::new();
    for case in cases.iter().enumerate() {
        for &(name, operation) in &case.1.operations {
            let faces = [Face::Library, Face::Mcp, Face::Cli].into_iter();
            let faces = faces.filter(|&face| case.1.runs_on(operation, face));
            jobs.extend(faces.map(|face| Job { case, name, operation, face }));
        }
    }
    jobs
}

/// Times the operations. It fails if one of them did, after running the others.
pub async fn run(options: Options, programs: Programs) -> Result<()> {
    let cases: Vec<_> =
        options.scale.iter().flat_map(|&scale| cases::at_scale(scale.into())).collect();
    let jobs = options.common.choose(jobs(&cases), Job::label)?;
    let (kind, binary) = (file_system(options.common.dir())?, programs.fileward().await?);
    let has_pi = !programs.available(&[Peer::Pi]).await.is_empty();

    let largest = jobs.iter().map(|job| job.case.1.shape.bytes).max().unwrap_or(0);
    let filler = options.from.as_ref().map(|folder| real_text(folder, largest)).transpose()?;
    let filler = Arc::<str>::from(filler.unwrap_or_default());

    let (bar, mut timings) = (progress(jobs.len()), Vec::new());
    for jobs in jobs.chunk_by(|a, b| a.case.0 == b.case.0) {
        bar.set_message(format!("preparing {}", jobs[0].name));
        let case = jobs[0].case.1;
        let mut work = Work::with_filler(options.common.dir(), case.shape, filler.clone())?;
        if case.changes > 0 {
            fill_history(&mut work, case.changes).await?;
        }
        for job in jobs {
            bar.set_message(job.label());
            if has_pi && job.operation == Operation::Lock && job.face == Face::Library {
                let mut pi = Pi::start(&programs, &work)?;
                pi.empty_turns(&work, options.seconds * 2).await?; // The warm-up.
                let samples = pi.empty_turns(&work, options.seconds).await.map(Samples);
                timings.push(Timing::new(job, Peer::Pi.name(), samples));
            }
            let (sync, time) = (!options.no_sync, options.seconds);
            let trial = Trial { face: job.face, binary: &binary, sync, time };
            let samples = trial.run(job.operation, &mut work).await;
            if let Err(error) = &samples {
                bar.suspend(|| eprintln!("{} failed: {error:#}", job.label()));
            }
            timings.push(Timing::new(job, job.face.name(), samples));
            bar.inc(1);
        }
    }
    drop(bar);

    // The sizes of one operation are listed together.
    timings.sort_by_key(|timing| jobs.iter().position(|job| job.name == timing.operation));
    let header = ["operation", "size", "through", "median", "99th percentile", "worst", "calls"];
    let markdown = format!("On {kind}.\n\n{}", table(header, timings.iter().map(Timing::cells)));
    options.common.publish("rest", &markdown, &timings)?;
    ensure!(timings.iter().all(|timing| timing.failure.is_none()), "an operation failed");
    Ok(())
}
