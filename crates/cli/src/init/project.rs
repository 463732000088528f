//! Reads and writes the hosts' files in the project. They are changed through fileward itself,
//! which keeps modes and links, stays inside the root, and loses no write that a host makes at the
//! same time.

use std::path::{Path, PathBuf};
use std::{env, fs};

use fileward::{BytesRequest, Error, Fileward, Result, Store, Transaction};
use serde::Serialize;

use super::Fault;
use crate::args::Options;
use crate::setup;

/// How often a change is worked out again because another writer came first.
const RETRIES: usize = 20;

/// The folder that fileward creates for the journal when it removes a file.
const STATE: &str = ".fileward";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Created,
    Updated,
    Deleted,
    Unchanged,
}

pub struct Project {
    root: PathBuf,
    ward: Fileward,
    had_state: bool,
}

impl Project {
    pub fn open(options: &Options) -> Result<Self> {
        let root = options.roots.first().cloned().map_or_else(setup::default_root, Ok)?;
        let builder = setup::builder_at(&root, options).store(Store::None).read_check(true);
        let ward = builder.build()?.with_policy(&options.policy)?.stateless();
        let root = root.canonicalize()?;
        if env::home_dir().and_then(|home| home.canonicalize().ok()).as_ref() == Some(&root) {
            return Err(Error::invalid(format!(
                "{} is your home folder, where the hosts keep their settings for all projects. \
                 Run `fileward init` in a project, or name one with --root.",
                root.display()
            )));
        }
        Ok(Self { had_state: root.join(STATE).exists(), root, ward })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub async fn close(self) -> PathBuf {
        self.ward.shutdown().await;
        // `--remove` should not leave a new folder behind, unless someone has begun to use it.
        let state = self.root.join(STATE);
        if !self.had_state
            && fs::read_dir(&state).is_ok_and(|entries| entries.count() == 2)
            && fs::remove_dir(state.join("journal")).is_ok()
        {
            let _ = fs::remove_file(state.join(".gitignore")).and_then(|()| fs::remove_dir(state));
        }
        self.root
    }

    pub async fn read(&self, file: &str) -> Result<Option<String>> {
        Ok(self.load(file).await?.0)
    }

    /// Replaces the file's text with what `change` returns for it. On both sides, `None` means that
    /// there is no file.
    pub async fn update(
        &self,
        file: &str,
        change: impl Fn(Option<&str>) -> Result<Option<String>, Fault>,
    ) -> Result<Action> {
        let mut retries = 0..RETRIES;
        loop {
            let (old, version) = self.load(file).await?;
            let new = change(old.as_deref()).map_err(|fault| fault.about(file))?;
            if new == old {
                return Ok(Action::Unchanged);
            }
            match self.store(file, new, version).await {
                Err(Error::Stale(_) | Error::NotRead(_) | Error::NotFound(_))
                    if retries.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    /// Writes or removes the file. This fails unless the file still has `version`, or is still
    /// missing if there is no version.
    async fn store(
        &self,
        file: &str,
        new: Option<String>,
        version: Option<String>,
    ) -> Result<Action> {
        let path = self.root.join(file);
        // A symbolic link to a settings file is the user's own. Keep it, and leave valid JSON at
        // its target.
        let is_linked = path.is_symlink() && file.ends_with(".json");
        if let Some(new) = new.or_else(|| is_linked.then(|| "{}\n".into())) {
            let action = if version.is_some() { Action::Updated } else { Action::Created };
            let mut request = BytesRequest::new(file, new);
            request.version = version;
            self.ward.write_bytes(request).await?;
            return Ok(action);
        }

        let removal = Transaction::new().remove(file).version(file, version.unwrap_or_default());
        self.ward.transact(removal).await?;
        for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.root) {
            // This fails on a folder that holds anything else.
            let _ = fs::remove_dir(folder);
        }
        Ok(Action::Deleted)
    }

    /// The text and the version, if the file exists.
    async fn load(&self, file: &str) -> Result<(Option<String>, Option<String>)> {
        let read = match self.ward.read_bytes(file).await {
            Err(Error::NotFound(_)) => return Ok((None, None)),
            Err(Error::OutsideRoot(mut detail)) => {
                detail.message = format!(
                    "A link makes {file} lead outside the project, and `init` changes nothing there. \
                     Replace the link with a copy."
                );
                return Err(Error::OutsideRoot(detail));
            }
            outcome => outcome?,
        };
        let text = String::from_utf8(read.bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Fault::malformed(valid, "this is not UTF-8").about(file)
        })?;
        Ok((Some(text), Some(read.version)))
    }
}
