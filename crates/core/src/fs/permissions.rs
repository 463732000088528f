//! Holds resolved paths against the policies of a handle.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;
use walkdir::WalkDir;

use super::{Intent, Key, Roots};
use crate::api::{Detail, Error, Policy, Result};
use crate::sys::Status;

/// The rules of all policies that a handle was given. Each one has to let a call pass.
#[derive(Clone, Default)]
pub(crate) struct Permissions(Vec<Arc<List>>);

/// The globs of one kind in one policy.
struct List {
    /// It is about reading, and so about changing too.
    guards_reads: bool,
    /// It names what is allowed, and not what is denied.
    allows: bool,
    exact: Gitignore,
    /// For file systems on which `.ENV` is `.env`.
    caseless: Gitignore,
    globs: String,
}

impl List {
    fn compile(roots: &Roots, globs: &[String], guards_reads: bool, allows: bool) -> Result<Self> {
        let build = |is_caseless| {
            let mut builder = GitignoreBuilder::new(".");
            builder.allow_unclosed_class(false).case_insensitive(is_caseless)?;
            for glob in globs {
                builder.add_line(None, &from_root(roots, glob))?;
            }
            builder.build()
        };
        // A glob that can match nothing would look like a protection.
        if let Some(glob) = globs.iter().find(|glob| is_void(glob)) {
            return Err(Error::invalid(format!(
                "The glob {glob:?} can match no file. Write it as a line of .gitignore in the root."
            )));
        }
        let unreadable = |cause| Error::invalid(format!("Cannot read the policy: {cause}."));
        let (exact, caseless) =
            (build(false).map_err(unreadable)?, build(true).map_err(unreadable)?);
        Ok(Self { guards_reads, allows, exact, caseless, globs: globs.join(", ") })
    }

    /// The rule that `path` breaks, in words.
    fn objection(&self, roots: &Roots, path: &Path, is_folded: bool) -> Option<String> {
        let globs = if is_folded { &self.caseless } else { &self.exact };
        let mut inside = roots.all().iter().filter_map(|root| path.strip_prefix(root).ok());
        let found = inside.find_map(|rest| {
            let rest: String = rest.to_string_lossy().nfc().collect();
            match globs.matched_path_or_any_parents(rest, false) {
                Match::Ignore(glob) => Some(glob.original()),
                _ => None,
            }
        });
        match (found, self.allows) {
            (Some(glob), false) => Some(format!("the rule {glob} denies it")),
            (None, true) => Some(format!("it allows only {}", self.globs)),
            _ => None,
        }
    }
}

fn is_void(glob: &str) -> bool {
    let glob = glob.trim_start_matches('!');
    matches!(glob.trim(), "" | "." | "./" | "/")
        || glob.starts_with("~/")
        || glob.split('/').any(|name| name == "..")
}

/// A glob as `.gitignore` has it. People also write `./x`, and a file's absolute path.
fn from_root(roots: &Roots, glob: &str) -> String {
    let (sign, glob) = glob.strip_prefix('!').map_or(("", glob), |rest| ("!", rest));
    let mut heads = Path::new(glob).ancestors().filter(|head| head.is_absolute());
    let root = heads.find(|head| head.canonicalize().is_ok_and(|it| roots.all().contains(&it)));
    let glob = match root.map(|root| &glob[root.as_os_str().len()..]) {
        Some("" | "/") => "**".into(),
        Some(rest) if rest.starts_with('/') => rest.into(),
        _ if glob.starts_with("./") => glob[1..].into(),
        _ if glob.starts_with('#') => format!("\\{glob}"),
        _ => glob.to_owned(),
    };
    sign.chars().chain(glob.nfc()).collect()
}

impl Permissions {
    /// These permissions, narrowed by `policy`.
    pub fn and(&self, roots: &Roots, policy: &Policy) -> Result<Self> {
        let mut lists = self.0.clone();
        for (globs, guards_reads) in [(&policy.read, true), (&policy.change, false)] {
            for (globs, allows) in [(&globs.denied, false), (&globs.allowed, true)] {
                if !globs.is_empty() {
                    lists.push(List::compile(roots, globs, guards_reads, allows)?.into());
                }
            }
        }
        Ok(Self(lists))
    }

    /// Whether any file is hidden from the handle.
    pub fn limits_reads(&self) -> bool {
        self.0.iter().any(|list| list.guards_reads)
    }

    /// Whether the handle may know of the file at this absolute path.
    pub fn shows(&self, roots: &Roots, path: &Path) -> bool {
        let key = || {
            roots.resolve(path, Intent::ChangeEntry).or_else(|_| roots.resolve(path, Intent::Read))
        };
        !self.limits_reads()
            || key().is_ok_and(|(key, _)| self.check(roots, path, &key, Intent::Read).is_ok())
    }

    /// Refuses a call on `key`, which the caller has `spelled` so.
    pub fn check(&self, roots: &Roots, spelled: &Path, key: &Key, intent: Intent) -> Result<()> {
        let reads = intent == Intent::Read;
        let lists = self.0.iter().filter(|list| list.guards_reads || !reads);
        if lists.clone().next().is_none() {
            return Ok(());
        }
        let objection = |path: &Path, with_allowances: bool| {
            let mut lists = lists.clone().filter(|list| with_allowances || !list.allows);
            lists.find_map(|list| list.objection(roots, path, key.is_folded()))
        };
        let why = objection(key.path(), true)
            .or_else(|| link_names(roots, spelled).find_map(|name| objection(&name, false)))
            // A change lands under all of a file's names.
            .or_else(|| in_hard_links(roots, key, |name| objection(name, !reads)));
        why.map_or(Ok(()), |why| {
            let (verb, shown) = (if reads { "read" } else { "change" }, roots.shown(key));
            let message = format!(
                "The policy does not let you {verb} {shown}: {why}. Leave this file alone."
            );
            Err(Error::PermissionDenied(Detail::about(shown, message)))
        })
    }
}

/// The names that a path has before its links are followed. A rule on `.env` also means a link of
/// that name.
fn link_names(roots: &Roots, spelled: &Path) -> impl Iterator<Item = PathBuf> {
    let is_plain = spelled.components().all(|part| part != Component::ParentDir);
    let as_written = is_plain.then(|| roots.working_dir().join(spelled).components().collect());
    let entry = roots.resolve(spelled, Intent::ChangeEntry).ok().map(|(key, _)| key.path().into());
    as_written.into_iter().chain(entry)
}

/// The objection to another name of the same file. Only a search of the roots can find one.
fn in_hard_links(
    roots: &Roots,
    key: &Key,
    objection: impl Fn(&Path) -> Option<String>,
) -> Option<String> {
    let own = Status::of(key.path()).ok().filter(|own| own.links > 1 && !key.path().is_dir())?;
    let entries = roots.all().iter().flat_map(WalkDir::new).flatten();
    entries.filter(|entry| entry.file_type().is_file()).find_map(|entry| {
        let why = objection(entry.path())?;
        let name = roots.relative(entry.path());
        (Status::of(entry.path()).ok()?.id == own.id)
            .then(|| format!("it is a hard link of {}, and {why}", name.display()))
    })
}
