//! Commits chosen entries on top of HEAD, and leaves everything else that is staged as it is.
//!
//! `git commit` runs on a scratch index that holds only HEAD and those entries, so its hooks see
//! nothing else. The real index gets the entries afterwards.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use super::command::{Git, Running, fields};
use super::index_lock::IndexLock;
use super::objects::{Differences, Entry, differences};
use crate::api::{Detail, Effect, Error, Result};

/// What git leaves in its folder while an operation waits to be finished.
const UNFINISHED: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase or `git am`"),
];

/// A script that fails if the `pre-commit` hook has staged a file with others' work. It is passed as
/// the editor, because git runs that after the hook and abandons the commit if it fails.
const GUARD: &str = r#"! git diff-index -z --cached --name-only "$FILEWARD_TREE" -- | tr '\0' '\n' |
    grep -Fxf "$FILEWARD_SHARED" > "$FILEWARD_SHARED.hit" && :"#;

/// Maps each path to its new entry, or to `None` if it is removed.
pub(crate) type Entries = BTreeMap<Vec<u8>, Option<Entry>>;

/// A commit to make.
#[derive(Default)]
pub(crate) struct Plan {
    pub committed: Entries,
    /// What the real index gets. It differs where something else is staged in the same file.
    pub indexed: Entries,
    /// The paths that hold nobody else's work, so that a hook may stage them again.
    pub unshared: HashSet<Vec<u8>>,
}

/// A commit that was made.
pub(crate) struct Made {
    pub id: String,
    /// What the hooks printed.
    pub said: String,
}

impl Git {
    /// Names the merge or similar operation that is waiting to be finished, if there is one.
    pub(super) fn unfinished(&self) -> Option<&'static str> {
        UNFINISHED.iter().find(|(file, _)| self.folder.join(file).exists()).map(|(_, what)| *what)
    }

    /// Fails if such an operation is waiting.
    pub fn require_settled(&self) -> Result<()> {
        self.unfinished().map_or(Ok(()), |what| Err(unsettled(&format!("a {what}"))))
    }

    /// Returns `head`, or the id of the empty tree if there is no commit yet.
    pub fn or_empty_tree(&self, head: Option<&str>) -> Result<String> {
        let empty = || self.command(&["hash-object", "-t", "tree", "--stdin"]).run(b"");
        head.map_or_else(
            || Ok(String::from_utf8_lossy(empty()?.trim_ascii()).into()),
            |id| Ok(id.into()),
        )
    }

    /// Finds where the index differs from a commit or tree, and runs `meanwhile` while git works.
    pub fn staged_while<T>(
        &self,
        base: &str,
        meanwhile: impl FnOnce() -> T,
    ) -> (T, Result<Differences>) {
        let running = self
            .command(&["diff-index", "-z", "--cached", "--ignore-submodules=none", base, "--"])
            .start(b"");
        let (outcome, printed) = (meanwhile(), running.and_then(Running::output));
        (
            outcome,
            printed.and_then(|it| differences(&it).ok_or_else(|| unsettled("resolving conflicts"))),
        )
    }

    /// Starts to list the paths that differ from HEAD or are untracked. The function that it
    /// returns waits for the list.
    pub fn list_dirty_paths(&self) -> Result<impl FnOnce() -> Result<Vec<Vec<u8>>>> {
        let running =
            self.command(&["status", "--porcelain", "-z", "--no-renames", "-uall"]).start(b"")?;
        Ok(|| {
            Ok(fields(&running.output()?).filter_map(|line| line.get(3..)).map(Vec::from).collect())
        })
    }

    pub(super) fn set_entries<'a>(
        &self,
        index: &Path,
        entries: impl Iterator<Item = (&'a [u8], Option<&'a Entry>)>,
        id_len: usize,
    ) -> Result<()> {
        let mut input = Vec::new();
        for (path, entry) in entries {
            let words = entry.map_or(format!("0 {}\t", "0".repeat(id_len)), |it| {
                format!("{:o} {}\t", it.mode, it.blob)
            });
            input.extend([words.as_bytes(), path, b"\0"].concat());
        }
        self.command(&["update-index", "-z", "--index-info"]).on_index(index).run(&input).map(drop)
    }

    /// Commits `plan` on `base`, from which the index differs by `staged`. Returns `None` if
    /// someone has moved HEAD meanwhile, in which case the caller must make a new plan.
    pub fn commit(
        &self,
        lock: &IndexLock,
        (base, staged): (&str, &Differences),
        plan: &Plan,
        message: &str,
    ) -> Result<Option<Made>> {
        let listed = |entries: &'_ Entries| {
            entries.iter().map(|(path, it)| (path.clone(), it.clone())).collect::<Vec<_>>()
        };
        let unstaged = staged.iter().map(|(path, [old, _])| (path.clone(), old.clone()));
        let set = |name, entries: Vec<(Vec<u8>, Option<Entry>)>| {
            let index = lock.copy_of_index(name)?;
            self.set_entries(
                &index,
                entries.iter().map(|(path, it)| (&path[..], it.as_ref())),
                base.len(),
            )
            .map(|()| index)
        };
        let hook = self.command(&["rev-parse", "--git-path", "hooks/pre-commit"]).start(b"")?;
        let own = set("index", unstaged.chain(listed(&plan.committed)).collect());
        let (hook, own) = (hook.output()?, own?);
        let has_hook = self.top.join(crate::sys::path_from(hook.trim_ascii_end())).is_file();

        let text = lock.folder.join("message");
        fs::write(&text, message)?;
        let mut commit = self
            .command_for_hooks(&["commit", "--no-status", "--file"])
            .args([&text])
            .on_index(&own);
        let shared = lock.folder.join("shared");
        let tree = has_hook.then(|| self.guard(lock, &own, plan)).transpose()?;
        if let Some(tree) = &tree {
            commit = commit.args(["--edit", "--cleanup=whitespace", "--no-verbose"]);
            commit
                .command
                .env("GIT_EDITOR", GUARD)
                .env("FILEWARD_TREE", tree)
                .env("FILEWARD_SHARED", &shared);
        }
        lock.note_start(base)?;
        let output = commit.start(b"")?.finish()?;
        let [summary, said] = [&output.stdout, &output.stderr]
            .map(|it| String::from_utf8_lossy(it.trim_ascii()).into_owned());
        if !output.status.success() {
            lock.note_start("")?;
            return match fs::read_to_string(shared.with_extension("hit")).unwrap_or_default().trim()
            {
                "" if self.or_empty_tree(self.head()?.as_ref().map(|it| &*it.id))? != base => {
                    Ok(None)
                }
                "" => Err(Error::Rejected(Detail::new(format!(
                    "git made no commit:\n{said}{summary}"
                )))),
                paths => Err(Error::Rejected(Detail::new(format!(
                    "The pre-commit hook staged work that is not this session's, so nothing was committed:\n{paths}\n\
                     Make the hook's changes before you commit, or let the others commit first."
                )))),
            };
        }

        let finish = || {
            // HEAD may have moved on again, but the summary starts with "[branch id] ".
            let short =
                summary.split("] ").next().and_then(|it| it.rsplit(' ').next()).unwrap_or_default();
            let ids = String::from_utf8_lossy(
                &self.command(&["rev-list", "--parents", "-1", short, "--"]).run(b"")?,
            )
            .into_owned();
            let (id, parent) = ids
                .trim()
                .split_once(' ')
                .map_or((ids.trim(), None), |(id, parent)| (id, Some(parent)));
            // A plain `git commit` releases the index lock before it moves HEAD, so it may have landed
            // just before ours. Ours would then revert it, so ours is dropped and made again.
            if let Some(parent) = parent.filter(|it| *it != base) {
                self.command(&["update-ref", "-m", "fileward: commit again", "HEAD", parent, id])
                    .run(b"")?;
                return Ok(None);
            }
            let next = if staged.is_empty() && tree.is_none() {
                own
            } else {
                set("next", listed(&plan.indexed))?
            };
            fs::rename(next, &lock.index)?;
            tree.map(|tree| lock.catch_up(self, &tree)).transpose()?;
            Ok(Some(Made { id: id.into(), said }))
        };
        let made = finish().map_err(|error: Error| error.with_effect(Effect::Unknown))?;
        lock.note_start("").map(|()| made)
    }

    /// Writes the paths that the `pre-commit` hook must not stage to a file for [`GUARD`]. Returns
    /// the id of the tree as it is before the hook runs.
    fn guard(&self, lock: &IndexLock, index: &Path, plan: &Plan) -> Result<String> {
        let mut shared = self.list_dirty_paths()?()?;
        shared.retain(|path| !plan.unshared.contains(path));
        fs::write(lock.folder.join("shared"), shared.join(&b'\n'))?;
        let tree = self.command(&["write-tree"]).on_index(index).run(b"")?;
        Ok(String::from_utf8_lossy(tree.trim_ascii()).into())
    }
}

fn unsettled(what: &str) -> Error {
    Error::invalid(format!(
        "git is in the middle of {what}. Finish or abort that first. Nothing was committed."
    ))
}
