//! `tree`: what one session's work costs in a large repository, beside git's own commands.
//!
//! `repository` copies real files and gives them a history, and `round` times each command there.

mod repository;
mod round;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use self::repository::Repository;
use self::round::{Round, Times};
use crate::client::Face;
use crate::output::{Common, count, progress, table, time};
use crate::programs::Programs;

/// The options of `tree`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
    /// A folder to copy files from; may be repeated
    #[arg(long, value_name = "DIR", required = true)]
    from: Vec<PathBuf>,
    /// How many files the repository has; may be repeated
    #[arg(long, value_name = "N", default_values_t = [5_000, 50_000])]
    files: Vec<usize>,
    /// Multiplies the 20 files with others' uncommitted work, and the 3 that each change touches
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    scale: u8,
    /// How often each command runs
    #[arg(long, value_name = "N", default_value_t = 9)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

/// Measures each size.
pub async fn run(options: Options, programs: Programs) -> Result<()> {
    let (binary, mut results, mut rows) = (programs.fileward().await?, BTreeMap::new(), Vec::new());
    for files in options.common.choose(options.files.clone(), usize::to_string)? {
        let (folder, scale) = (options.common.dir(), options.scale.into());
        let repository = Repository::create(folder, &options.from, files, scale).await?;
        let (ward, mut times) = (fileward::Fileward::open(repository.root())?, Times::default());
        for number in progress(options.rounds.into()).wrap_iter(0..options.rounds) {
            for face in [Face::Library, Face::Cli] {
                let line = format!("round {number} of the {}\n", face.name());
                let (repository, binary, ward, times) = (&repository, &*binary, &ward, &mut times);
                Round { repository, binary, ward, face, line, times }.run().await?;
            }
        }
        ward.shutdown().await;
        for (name, by_face) in &times.0 {
            let [library, cli] = [Face::Library, Face::Cli].map(|face| {
                by_face.get(face.name()).map(|it| time(it.median())).unwrap_or_default()
            });
            rows.push([count(files as f64), name.to_string(), library, cli]);
        }
        results.insert(files, times.0);
    }
    options.common.publish("tree", &table(["files", "command", "library", "CLI"], rows), &results)
}
