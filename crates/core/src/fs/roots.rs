//! Resolves a path, however a caller spells it, to the key of a file inside the roots.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::key::{Key, Spelling};
use super::{names, spelling, work_tree};
use crate::api::{Detail, Error, Result};
use crate::sys;

const MAX_PATH_BYTES: usize = 4096;
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// What a path is resolved for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    Read,
    Change,
    /// A change to the name itself: a link in the last place is not followed.
    ChangeEntry,
    /// Like `ChangeEntry`, but the last name keeps its spelling even where the file system folds
    /// it.
    ChangeLiteral,
}

/// The absolute form of a stored path. `base` has no links in it, so a leading `..` is its parent.
pub(crate) fn join_relative(mut base: &Path, mut rest: &[u8]) -> PathBuf {
    while let (Some(parent), Some(below)) = (base.parent(), rest.strip_prefix(b"../")) {
        (base, rest) = (parent, below);
    }
    base.join(sys::path_from(rest))
}

/// How results and errors name a file.
#[derive(Clone, Copy)]
enum Naming {
    FromFirstRoot,
    Usable { guards_worktrees: bool },
}

/// The folders that calls may reach.
pub(crate) struct Roots {
    all: Vec<PathBuf>,
    working_dir: PathBuf,
    /// The top of the git work tree around the first root, or else that root.
    top: PathBuf,
    /// Whether all roots are on local file systems. On FUSE or a network, a cache may know that a
    /// file was removed under only one of its spellings.
    are_local: bool,
    naming: Naming,
}

impl Roots {
    pub fn new(roots: &[PathBuf], working_dir: Option<&Path>) -> Result<Self> {
        let folder = |path: &Path, role: &str| {
            let unusable = |cause| {
                Error::invalid(format!("Cannot use {} as {role}: {cause}.", path.display()))
            };
            let real = path.canonicalize().map_err(|cause| unusable(cause.to_string()))?;
            if !real.is_dir() {
                return Err(unusable("it is not a folder".into()));
            }
            let is_folded = spelling::is_folded(&real, true);
            Ok(if is_folded { spelling::stored("/".as_ref(), &real).0 } else { real })
        };
        let all = roots.iter().map(|root| folder(root, "a root")).collect::<Result<Vec<_>>>()?;
        let first = all.first().ok_or_else(|| Error::invalid("Give at least one root."))?;
        let working_dir = match working_dir {
            Some(path) => folder(path, "the working folder")?,
            None => first.clone(),
        };
        let top = work_tree::top_of(first).unwrap_or(first).into();
        let are_local = all.iter().all(|root| sys::mount::is_local(root).unwrap_or(false));
        Ok(Self { all, working_dir, top, are_local, naming: Naming::FromFirstRoot })
    }

    /// Makes results show each path in a form that can be passed to another call.
    pub fn show_usable_paths(&mut self, guards_worktrees: bool) {
        self.naming = Naming::Usable { guards_worktrees };
    }

    pub fn working_dir(&self) -> &Path {
        &self.working_dir
    }

    pub fn has_linked_worktrees(&self) -> bool {
        work_tree::has_linked_worktrees(&self.top)
    }

    /// Returns `path` relative to the top of the work tree, as a diff has it. `None` if that top is
    /// also the first root and the working folder.
    pub fn seen_from_top(&self, path: &Path) -> Option<PathBuf> {
        let differs = self.top != self.first() || self.top != self.working_dir;
        differs.then(|| pathdiff::diff_paths(path, &self.top))?
    }

    /// Where a path under a `diff --git` line leads. git starts those at the top of the work
    /// tree, while a model that knows only the first root starts them there.
    pub fn git_path(&self, path: &Path) -> PathBuf {
        let from_top = self.top.join(path);
        if self.split(&from_top).is_some() { from_top } else { self.first().join(path) }
    }

    pub fn first(&self) -> &Path {
        &self.all[0]
    }

    pub fn all(&self) -> &[PathBuf] {
        &self.all
    }

    /// The outermost root that holds `path`, and the rest of the path.
    pub fn split<'a>(&self, path: &'a Path) -> Option<(&Path, &'a Path)> {
        let inside =
            self.all.iter().filter_map(|root| Some((&**root, path.strip_prefix(root).ok()?)));
        inside.min_by_key(|(root, _)| root.as_os_str().len())
    }

    /// The path relative to the first root, as the store has it.
    pub fn relative<'a>(&self, path: &'a Path) -> Cow<'a, Path> {
        match path.strip_prefix(self.first()) {
            Ok(rest) => rest.into(),
            Err(_) => pathdiff::diff_paths(path, self.first()).map_or(path.into(), Cow::from),
        }
    }

    pub fn shown(&self, key: &Key) -> String {
        self.shown_path(key.path())
    }

    /// An absolute path, as results and errors name it.
    pub fn shown_path(&self, path: &Path) -> String {
        let shown = match self.naming {
            Naming::FromFirstRoot => self.relative(path),
            Naming::Usable { guards_worktrees: true } if self.has_linked_worktrees() => path.into(),
            Naming::Usable { .. } => {
                pathdiff::diff_paths(path, &self.working_dir).map_or(path.into(), Cow::from)
            }
        };
        shown.to_string_lossy().into_owned()
    }

    /// Like [`Self::shown_path`], for a path from the store.
    pub fn shown_stored(&self, stored: &[u8]) -> String {
        match self.naming {
            Naming::FromFirstRoot => String::from_utf8_lossy(stored).into(),
            Naming::Usable { .. } => self.shown_path(&join_relative(self.first(), stored)),
        }
    }

    /// The key of `path`, and whether it was reached with no link, no `..` and no folded name on
    /// the way.
    pub fn resolve(&self, path: &Path, intent: Intent) -> Result<(Key, bool)> {
        let bytes = sys::path_bytes(path);
        if bytes.is_empty() || bytes.len() > MAX_PATH_BYTES || bytes.contains(&0) {
            let message =
                format!("The argument `path` must have 1 to {MAX_PATH_BYTES} bytes and no NUL.");
            return Err(Error::invalid(message));
        }
        let (key, direct) = self.follow(path, intent, |_, _| {})?;
        let outside = |why: String| {
            let message = format!("The path {} {why}", path.display());
            Err(Error::OutsideRoot(Detail::about(path.display(), message)))
        };
        let Some((_, rest)) = self.split(key.path()) else {
            let roots: Vec<_> = self.all.iter().map(|root| root.display().to_string()).collect();
            return outside(format!("leads outside {}. Use a path inside.", roots.join(" and ")));
        };
        let is_in_store = work_tree::is_in_store(key.path());
        for name in rest {
            let folded = key.is_folded().then(|| spelling::fold(name));
            let name = folded.as_deref().unwrap_or(name);
            if names::is_private(name) || is_in_store {
                return outside("leads to fileward's own data. Use another path.".into());
            }
            if intent != Intent::Read && name.eq_ignore_ascii_case(".git") {
                return outside(
                    "leads into .git, which is only read. Use git to change it.".into(),
                );
            }
        }
        if rest.as_os_str().is_empty() || bytes.ends_with(b"/") || bytes.ends_with(b"/.") {
            return Err(Error::not_a_file(path.display(), "a folder"));
        }
        Ok((key, direct))
    }

    /// The absolute form of a path that selects files, and that may be a folder or a root.
    pub fn resolve_file_or_folder(&self, path: &Path) -> Result<PathBuf> {
        let real = self.working_dir.join(path).canonicalize().ok();
        match real.filter(|it| it.is_dir() && self.split(it).is_some()) {
            Some(folder) => Ok(folder),
            None => {
                Ok(self.resolve(path.components().as_path(), Intent::ChangeEntry)?.0.path().into())
            }
        }
    }

    /// The absolute paths that `path` stands for on the way to its key, one before each link.
    pub fn aliases(&self, path: &Path, intent: Intent) -> Vec<PathBuf> {
        let mut aliases = Vec::new();
        let _ = self.follow(path, intent, |link, ahead| {
            aliases.push(link.join(PathBuf::from_iter(ahead.iter().rev())))
        });
        aliases.retain(|alias| alias.components().all(|part| part != Component::ParentDir));
        aliases
    }

    /// Follows links one name at a time. Names that do not exist are kept as they are, so the
    /// answer stays the same when they appear.
    fn follow(
        &self,
        path: &Path,
        intent: Intent,
        mut on_link: impl FnMut(&Path, &[OsString]),
    ) -> Result<(Key, bool)> {
        let follow_last = matches!(intent, Intent::Read | Intent::Change);
        let (start, rest) = self.split(path).unwrap_or((&self.working_dir, path));
        let reversed = |path: &Path| -> Vec<OsString> {
            let parts = path.components().rev().filter(|part| *part != Component::CurDir);
            parts.map(|part| part.as_os_str().into()).collect()
        };
        let (mut real, mut ahead) = (start.to_owned(), reversed(rest));
        let (mut links, mut direct, mut is_there) = (0, true, false);
        while let Some(name) = ahead.pop() {
            if name == ".." {
                real.pop();
                (direct, is_there) = (false, false);
                continue;
            }
            real.push(name);
            let target = real.read_link();
            is_there = target.as_ref().err().is_none_or(|it| it.kind() == ErrorKind::InvalidInput);
            if (follow_last || !ahead.is_empty())
                && let Ok(target) = target
            {
                links += 1;
                on_link(&real, &ahead);
                if links > MAX_LINKS {
                    return Err(Error::system("follow", path.display(), sys::too_many_links()));
                }
                real.pop();
                ahead.extend(reversed(&target));
            }
        }
        if spelling::is_folded(&real, is_there && self.are_local) {
            return Ok((self.folded_key(&real, intent), false));
        }
        Ok((Key::new(real, Spelling::Distinct), direct && links == 0))
    }

    /// The key of a path without links, in a folder that folds names.
    fn folded_key(&self, path: &Path, intent: Intent) -> Key {
        let known = self.split(path).map_or(Path::new("/"), |(root, _)| root);
        let (mut stored, missing) = spelling::stored(known, path);
        let spelling = if intent == Intent::ChangeLiteral {
            Spelling::Literal
        } else if missing.as_os_str().is_empty() {
            Spelling::Stored
        } else {
            let folded = stored.join(spelling::fold(missing.as_os_str()));
            Spelling::Missing(Arc::new(Key::new(folded, Spelling::Literal)))
        };
        stored.extend(missing);
        if let (Spelling::Literal, Some(name)) = (&spelling, path.file_name()) {
            stored.set_file_name(name);
        }
        Key::new(stored, spelling)
    }
}
