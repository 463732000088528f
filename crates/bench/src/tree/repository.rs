//! A git repository of real files, in which eight sessions have made a long history.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use fileward::Fileward;
use futures_util::future::try_join_all;
use tempfile::TempDir;

use crate::programs::command;
use crate::work::{files_in, is_usual_text};

/// The history is spread over this many files, unless the scale asks for more.
const FILES_WITH_HISTORY: usize = 200;

pub struct Repository {
    folder: TempDir,
    /// The files in which the eight sessions have uncommitted lines.
    pub dirty: Vec<String>,
    /// Files that are as HEAD has them.
    pub clean: Vec<String>,
    /// How many files each measured change touches.
    pub changed: usize,
}

impl Repository {
    /// Copies `files` files from `sources`, and records as many changes.
    pub async fn create(
        parent: &Path,
        sources: &[PathBuf],
        files: usize,
        scale: usize,
    ) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent.canonicalize()?)?;
        let (dirty, changed) = (20 * scale, 3 * scale);
        let wanted = FILES_WITH_HISTORY.max(dirty + 2 * changed);
        let texts = copy(sources, files, folder.path())?;
        ensure!(texts.len() >= wanted, "the folders have too few text files");
        let texts = Vec::from_iter(texts.iter().step_by(texts.len() / wanted).cloned());
        let (dirty, clean) = texts.split_at(dirty);
        let repository = Self { folder, dirty: dirty.into(), clean: clean.into(), changed };

        let git = async |line: &str| repository.call("git".as_ref(), line.split(' ')).await;
        for line in [
            "init -q",
            "config user.name bench",
            "config user.email bench@example.invalid",
            "config gc.auto 0",
        ] {
            git(line).await?;
        }
        let ward = Fileward::builder(repository.root()).sync(false).build()?;
        append_lines(&ward, &texts, files).await?;
        // git compares the content of files that are as young as its index.
        tokio::time::sleep(Duration::from_millis(1100)).await;
        for line in ["add -A", "commit -qm first", "repack -adq"] {
            git(line).await?;
        }
        append_lines(&ward, dirty, 5 * dirty.len()).await?;
        ward.shutdown().await;
        Ok(repository)
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Runs a program in the repository, and returns what it printed.
    pub async fn call<'a>(
        &self,
        program: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<String> {
        let mut command = command(program);
        let output = command.args(arguments).current_dir(self.root()).output().await?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{:?} failed: {said}", command.as_std());
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// Puts a line at the top of each file, as a program other than fileward would.
    pub fn prepend(&self, line: &str, paths: &[String]) -> Result<()> {
        for path in paths.iter().map(|path| self.root().join(path)) {
            fs::write(&path, [line.as_bytes(), &fs::read(&path)?].concat())?;
        }
        Ok(())
    }
}

/// Copies that many files, and returns the names of the usual text files among them.
fn copy(sources: &[PathBuf], files: usize, root: &Path) -> Result<Vec<String>> {
    let found = (sources.iter().enumerate())
        .flat_map(|(index, source)| files_in(source).map(move |path| (index, source, path)));
    let (mut texts, mut copied) = (Vec::new(), 0);
    for (index, source, path) in found.take(files) {
        let name = Path::new(&index.to_string()).join(path.strip_prefix(source)?);
        let (bytes, copy) = (fs::read(&path)?, root.join(&name));
        fs::create_dir_all(copy.parent().unwrap_or(root))?;
        fs::write(copy, &bytes)?;
        // Some of these names go into a shell command without quotes.
        let is_plain =
            |name: &&str| name.chars().all(|it| it.is_alphanumeric() || "/._-@".contains(it));
        texts.extend(
            name.to_str().filter(|_| is_usual_text(&bytes)).filter(is_plain).map(String::from),
        );
        copied += 1;
    }
    ensure!(copied == files, "the folders have only {copied} files");
    Ok(texts)
}

/// Has the eight sessions append that many lines, each as a change of its own.
async fn append_lines(ward: &Fileward, paths: &[String], lines: usize) -> Result<()> {
    let append = |n: usize| {
        let agent = ward.session(&format!("agent-{}", n % 8));
        agent.map(|it| it.append(&paths[n % paths.len()], format!("line {n}\n")))
    };
    for start in (0..lines).step_by(1000) {
        let calls = (start..lines.min(start + 1000)).map(append);
        try_join_all(calls.collect::<Result<Vec<_>, _>>()?).await?;
    }
    Ok(())
}
