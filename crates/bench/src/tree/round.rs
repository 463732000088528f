//! Times each command once through one interface, and checks what it did.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use fileward::{CommandRequest, CommitRequest, DiffRequest, Error, Fileward, UndoRequest};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::repository::Repository;
use crate::client::Face;
use crate::hooks::{Host, accepted};
use crate::stats::Samples;

/// The session whose work is measured.
const ANN: &str = "ann";

/// The seconds that each command took, by the name of the interface.
#[derive(Default)]
pub struct Times(pub Vec<(&'static str, BTreeMap<&'static str, Samples>)>);

impl Times {
    fn add(&mut self, name: &'static str, face: Face, seconds: f64) {
        let index = self.0.iter().position(|it| it.0 == name).unwrap_or_else(|| {
            self.0.push((name, BTreeMap::new()));
            self.0.len() - 1
        });
        self.0[index].1.entry(face.name()).or_default().0.push(seconds);
    }
}

pub struct Round<'a> {
    pub repository: &'a Repository,
    pub binary: &'a Path,
    pub ward: &'a Fileward,
    pub face: Face,
    /// The line that this round adds to files. No other round has the same.
    pub line: String,
    pub times: &'a mut Times,
}

impl Round<'_> {
    pub async fn run(mut self) -> Result<()> {
        self.plain_git().await?;
        self.own_work().await?;
        self.shell_command().await?;
        self.git_guard().await?;
        if self.face == Face::Cli {
            self.shell_hooks().await?;
        }
        Ok(())
    }

    /// Times `method` of the library or the command with these `words`, which give the same result.
    async fn timed<T: DeserializeOwned, F: Future<Output = fileward::Result<T>>>(
        &mut self,
        name: &'static str,
        session: Option<&str>,
        words: &[&str],
        method: impl FnOnce(&Fileward) -> F,
    ) -> Result<T> {
        let agent = session.map_or(Ok(self.ward.clone()), |name| self.ward.session(name))?;
        let options = session.into_iter().flat_map(|name| ["--session", name]).chain(["--json"]);
        let start = Instant::now();
        let result = match self.face {
            Face::Library => method(&agent).await?,
            _ => {
                let words = options.chain(words.iter().copied());
                serde_json::from_str(&self.repository.call(self.binary, words).await?)?
            }
        };
        self.times.add(name, self.face, start.elapsed().as_secs_f64());
        Ok(result)
    }

    async fn git(&self, words: &str) -> Result<String> {
        self.repository.call("git".as_ref(), words.split(' ')).await
    }

    async fn plain_git(&mut self) -> Result<()> {
        let paths = &self.repository.clean[..self.repository.changed];
        self.repository.prepend(&self.line, paths)?;
        for (name, words) in [
            ("git add", &*format!("add {}", paths.join(" "))),
            ("git commit", "commit -qm plain"),
            ("git status", "status --porcelain"),
        ] {
            let start = Instant::now();
            self.git(words).await?;
            self.times.add(name, Face::Cli, start.elapsed().as_secs_f64());
        }
        Ok(())
    }

    /// Ann adds a line to files in which the others have uncommitted lines, and commits only hers.
    async fn own_work(&mut self) -> Result<()> {
        let Repository { dirty, changed, .. } = self.repository;
        for path in &dirty[..*changed] {
            let line = self.line.clone();
            let prepend =
                move |old: Option<&[u8]>| Ok([line.as_bytes(), old.unwrap_or_default()].concat());
            self.ward.session(ANN)?.update(path, prepend).await?;
        }
        let added = format!("+{}", self.line);
        let is_only_hers =
            |patch: &str| patch.matches(&added).count() == *changed && !patch.contains("\n+line");

        let diff =
            self.timed("diff", Some(ANN), &["diff"], |it| it.diff(DiffRequest::new())).await?;
        let patch = String::from_iter(diff.files.into_iter().map(|it| it.diff));
        ensure!(is_only_hers(&patch), "wrong diff: {patch}");

        let commit = |it: &Fileward| it.commit(CommitRequest::new("own"));
        self.timed("commit", Some(ANN), &["commit", "-m", "own"], commit).await?;
        let patch = self.git("show").await?;
        ensure!(is_only_hers(&patch), "wrong commit: {patch}");

        let blame =
            self.timed("blame", None, &["blame", &dirty[0]], |it| it.blame(&dirty[0])).await?;
        ensure!(blame.lines[0].by.as_deref() == Some(ANN), "wrong blame: {:?}", blame.lines[0]);

        let all =
            self.timed("status with no session", None, &["status"], Fileward::overview).await?;
        let files = all.sessions.iter().flat_map(|it| &it.files).map(|it| &it.path);
        let files = std::collections::BTreeSet::from_iter(files);
        ensure!(files == dirty.iter().collect(), "wrong status: {all:?}");
        Ok(())
    }

    /// The files that a shell command changes, and a command line that names them.
    fn command(&self) -> (&[String], String) {
        let Repository { clean, changed, .. } = self.repository;
        let paths = &clean[*changed..2 * changed];
        (paths, format!("format {}", paths.join(" ")))
    }

    async fn shell_command(&mut self) -> Result<()> {
        let (bob, line) = (Some("bob"), self.command().1);
        let begin = |it: &Fileward| it.begin_command(CommandRequest::new(&line).id("1"));
        self.timed("run, before", bob, &["run", "--before", &line, "--id=1"], begin).await?;
        self.repository.prepend(&self.line, self.command().0)?;
        let end = self
            .timed("run, after", bob, &["run", "--after", "1"], |it| it.end_command("1"))
            .await?;
        ensure!(end.files.len() == self.repository.changed, "wrong record: {end:?}");
        self.timed("undo of that command", bob, &["undo"], |it| it.undo(UndoRequest::new()))
            .await?;
        self.require_undone().await
    }

    async fn require_undone(&self) -> Result<()> {
        let left = self.git(&format!("diff -- {}", self.command().0.join(" "))).await?;
        ensure!(left.is_empty(), "the undo left this: {left}");
        Ok(())
    }

    fn host(&self) -> Host<'_> {
        Host { root: self.repository.root(), binary: Some(self.binary) }
    }

    /// Asks whether a command may run that would wipe out the others' work. It is never run.
    async fn git_guard(&mut self) -> Result<()> {
        const LINE: &str = "git checkout .";
        let (seconds, is_refused) = if self.face == Face::Library {
            let (request, start) = (CommandRequest::new(LINE).guarded(true), Instant::now());
            let outcome = self.ward.session("bob")?.begin_command(request).await;
            (start.elapsed().as_secs_f64(), matches!(outcome, Err(Error::Rejected(_))))
        } else {
            let input = json!({ "command": LINE });
            let (seconds, answer) =
                self.host().ask("PreToolUse", "Bash", &input, Value::Null).await?;
            (seconds, answer.contains("deny"))
        };
        ensure!(is_refused, "the guard allowed `{LINE}`");
        self.times.add("the git guard's refusal", self.face, seconds);
        Ok(())
    }

    async fn shell_hooks(&mut self) -> Result<()> {
        let (host, (paths, line)) = (self.host(), self.command());
        let (input, output) = (json!({ "command": line }), json!({ "stdout": "" }));
        let before = accepted(host.ask("PreToolUse", "Bash", &input, Value::Null).await?)?;
        self.repository.prepend(&self.line, paths)?;
        let after = accepted(host.ask("PostToolUse", "Bash", &input, output).await?)?;
        self.times.add("both hooks of a shell command", self.face, before + after);
        // The undo can only restore the files if the hooks have recorded their change.
        let newest =
            self.ward.history(fileward::HistoryRequest::new().limit(1)).await?.changes[0].id;
        self.ward.undo(UndoRequest::new().change(newest)).await?;
        self.require_undone().await
    }
}
