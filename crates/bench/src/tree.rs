//! `tree`: what one session's work costs in a large repository, beside git's own commands.
//!
//! The repository is a copy of real files. Eight other sessions have made a long history in it, and
//! have uncommitted lines in 20 files, among them those that the measured session changes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use fileward::Fileward;
use futures_util::future::try_join_all;
use walkdir::WalkDir;

use crate::output::{Selection, count, progress, table, time};
use crate::programs::{Programs, command};
use crate::stats::Samples;
use crate::work::DISK;

const ROUNDS: usize = 15;
const DIRTY_FILES: usize = 20;
/// How many files each commit has.
const OWN_FILES: usize = 3;
const GIT_STATUS: &str = "git status";
const GIT_COMMIT: &str = "git commit, after git add";

/// The options of `tree`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// A folder to copy files from; may be repeated
    #[arg(long, value_name = "DIR", required = true)]
    from: Vec<PathBuf>,
    /// How many files the repository has; may be repeated
    #[arg(long, value_name = "N", default_values_t = [5_000, 50_000])]
    files: Vec<usize>,
    /// The folder to work in
    #[arg(long, value_name = "DIR", default_value = DISK)]
    dir: PathBuf,
}

/// Measures each size.
pub async fn run(options: Options, programs: Programs) -> Result<()> {
    let (binary, mut results, mut rows) = (programs.fileward().await?, BTreeMap::new(), Vec::new());
    for files in options.selection.choose(options.files.clone(), usize::to_string)? {
        let root = tempfile::tempdir_in(&options.dir)?;
        let mut repository =
            Repository { root: root.path().into(), binary: binary.clone(), times: Vec::new() };
        let texts = repository.fill(&options.from, files).await?;
        let bar = progress(ROUNDS);
        for round in bar.wrap_iter(0..ROUNDS) {
            repository.round(&texts, round).await?;
        }
        let median = |name: &str| {
            repository.times.iter().find(|it| it.0 == name).map_or(f64::NAN, |it| it.1.median())
        };
        for (name, samples) in &repository.times {
            let beside = if name.contains("commit") { GIT_COMMIT } else { GIT_STATUS };
            let ratio = format!(
                "{:.2} of {}",
                samples.median() / median(beside),
                beside.split(',').next().unwrap_or(beside)
            );
            rows.push([
                count(files as f64),
                name.to_string(),
                time(samples.median()),
                if *name == beside { String::new() } else { ratio },
            ]);
        }
        results.insert(files, repository.times);
    }
    options.selection.publish(
        "tree",
        &table(["files", "command", "median", "ratio"], rows),
        &results,
    )
}

struct Repository {
    root: PathBuf,
    binary: PathBuf,
    times: Vec<(&'static str, Samples)>,
}

impl Repository {
    async fn call(&self, program: &Path, arguments: &[&str]) -> Result<String> {
        let output = command(program).args(arguments).current_dir(&self.root).output().await?;
        ensure!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// Runs git if the arguments start with it, and else fileward.
    async fn timed(&mut self, name: &'static str, arguments: &[&str]) -> Result<String> {
        let start = Instant::now();
        let printed = match arguments {
            ["git", rest @ ..] => self.call("git".as_ref(), rest).await?,
            _ => self.call(&self.binary, arguments).await?,
        };
        let seconds = start.elapsed().as_secs_f64();
        match self.times.iter_mut().find(|it| it.0 == name) {
            Some((_, samples)) => samples.0.push(seconds),
            None => self.times.push((name, Samples(vec![seconds]))),
        }
        Ok(printed)
    }

    /// Makes the repository and its history, and gives some of its text files.
    async fn fill(&self, sources: &[PathBuf], files: usize) -> Result<Vec<String>> {
        let found = sources.iter().enumerate().flat_map(|(index, source)| {
            let entries = WalkDir::new(source).sort_by_file_name().into_iter();
            let entries = entries
                .filter_entry(|it| !it.file_name().as_encoded_bytes().starts_with(b".git"))
                .flatten();
            entries
                .filter(|it| it.file_type().is_file())
                .map(move |it| (index, source, it.into_path()))
        });
        let (mut texts, mut copied) = (Vec::new(), 0);
        for (index, source, path) in found.take(files) {
            let name = Path::new(&index.to_string()).join(path.strip_prefix(source)?);
            let (bytes, copy) = (fs::read(&path)?, self.root.join(&name));
            fs::create_dir_all(copy.parent().unwrap_or(&self.root))?;
            fs::write(copy, &bytes)?;
            let is_usual = (4_000..40_000).contains(&bytes.len())
                && bytes.is_ascii()
                && !bytes.contains(&0)
                && !bytes.contains(&b'\r');
            texts.extend(name.to_str().filter(|_| is_usual).map(String::from));
            copied += 1;
        }
        ensure!(
            copied == files && texts.len() > 10 * DIRTY_FILES,
            "the folders have too few files"
        );
        let texts: Vec<_> =
            texts.iter().step_by(texts.len() / (10 * DIRTY_FILES)).cloned().collect();

        let ward = Fileward::builder(&self.root).sync(false).build()?;
        let git =
            async |line: &str| self.call("git".as_ref(), &Vec::from_iter(line.split(' '))).await;
        for line in [
            "init -q",
            "config user.name bench",
            "config user.email bench@example.invalid",
            "config gc.auto 0",
        ] {
            git(line).await?;
        }
        let append = |paths: &[String], n: usize| {
            ward.session(&format!("agent-{}", n % 8))
                .map(|it| it.append(&paths[n % paths.len()], format!("line {n}\n")))
        };
        for start in (0..files).step_by(1000) {
            try_join_all(
                (start..start + 1000).map(|n| append(&texts, n)).collect::<Result<Vec<_>, _>>()?,
            )
            .await?;
        }
        // git compares the content of files that are as young as its index.
        tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
        for line in ["add -A", "commit -qm first", "repack -adq"] {
            git(line).await?;
        }
        try_join_all(
            (0..5 * DIRTY_FILES)
                .map(|n| append(&texts[..DIRTY_FILES], n))
                .collect::<Result<Vec<_>, _>>()?,
        )
        .await?;
        ward.shutdown().await;
        Ok(texts)
    }

    async fn round(&mut self, texts: &[String], round: usize) -> Result<()> {
        let line = format!("round {round}\n");
        let plain = &texts[DIRTY_FILES..][..OWN_FILES];
        for path in plain {
            fs::write(
                self.root.join(path),
                line.clone() + &fs::read_to_string(self.root.join(path))?,
            )?;
        }
        let add = ["git", "add"].into_iter().chain(plain.iter().map(|it| &**it));
        self.timed("git add", &Vec::from_iter(add)).await?;
        self.timed(GIT_COMMIT, &["git", "commit", "-qm", "plain"]).await?;

        let ward = Fileward::builder(&self.root).sync(false).build()?.session("ann")?;
        for path in &texts[..OWN_FILES] {
            let line = line.clone();
            ward.update(path, move |old| Ok([line.as_bytes(), old.unwrap_or_default()].concat()))
                .await?;
        }
        ward.shutdown().await;
        let patch = self.timed("diff", &["--session=ann", "diff"]).await?;
        ensure!(
            patch.matches(&format!("+{line}")).count() == OWN_FILES && !patch.contains("\n+line"),
            "wrong diff: {patch}"
        );
        self.timed("commit", &["--session=ann", "commit", "-m", "own"]).await?;
        self.timed("blame", &["blame", &texts[0]]).await?;
        self.timed(GIT_STATUS, &["git", "status", "--porcelain"]).await?;
        self.timed("status", &["status"]).await?;

        let path = &texts[DIRTY_FILES + OWN_FILES + round];
        let words = format!("sed -i 1d {path}");
        self.timed("run, before", &["--session=bob", "run", "--before", &words, "--id=1"]).await?;
        fs::write(self.root.join(path), line + &fs::read_to_string(self.root.join(path))?)?;
        self.timed("run, after", &["--session=bob", "run", "--after", "1"]).await?;
        self.call(&self.binary, &["--session=bob", "undo"]).await?;
        Ok(())
    }
}
