//! One list of a policy's globs, compiled for each root.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

use super::Roots;
use crate::api::{Error, Result};

pub(super) struct Globs {
    /// Whether the list restricts reading, and therefore changing too.
    pub guards_reads: bool,
    /// Whether the list names what is allowed, rather than what is denied.
    pub allows: bool,
    /// The globs for each root, compiled twice: as written, and with letter case ignored for file
    /// systems on which `.ENV` is `.env`.
    compiled: Vec<(PathBuf, [Gitignore; 2])>,
    /// Each denying glob that is a plain name, with its path, in case that is a symbolic link.
    names: Vec<(String, PathBuf)>,
    text: String,
}

impl Globs {
    pub fn compile(
        roots: &Roots,
        globs: &[String],
        guards_reads: bool,
        allows: bool,
    ) -> Result<Self> {
        let lines = globs.iter().map(|glob| line(roots, glob)).collect::<Result<Vec<_>>>()?;
        let (mut compiled, mut names) = (Vec::new(), Vec::new());
        for root in roots.all() {
            let lines =
                lines.iter().filter(|(only, _)| only.as_ref().is_none_or(|only| only == root));
            let lines = lines.map(|(_, line)| line);
            let build = |is_caseless| {
                let mut builder = GitignoreBuilder::new(".");
                builder.allow_unclosed_class(false).case_insensitive(is_caseless)?;
                lines.clone().try_for_each(|line| builder.add_line(None, line).map(drop))?;
                builder.build()
            };
            let unreadable = |cause| Error::invalid(format!("Cannot read the policy: {cause}."));
            compiled.push((
                root.clone(),
                [build(false).map_err(unreadable)?, build(true).map_err(unreadable)?],
            ));
            let plain =
                lines.filter(|line| !allows && !line.contains(['*', '?', '[', '{', '!', '\\']));
            names.extend(plain.map(|line| (line.clone(), root.join(line.trim_matches('/')))));
        }
        Ok(Self { guards_reads, allows, compiled, names, text: globs.join(", ") })
    }

    /// The rule that the file at `path` breaks, in words.
    pub fn objection(&self, path: &Path, is_folded: bool, is_folder: bool) -> Option<String> {
        let found = self.compiled.iter().find_map(|(root, globs)| {
            let rest: String = path.strip_prefix(root).ok()?.to_string_lossy().nfc().collect();
            let (globs, rest) = (&globs[usize::from(is_folded)], Path::new(&rest));
            let names = rest.ancestors().filter(|name| !name.as_os_str().is_empty());
            let mut matches = names.map(|name| globs.matched(name, is_folder || name != rest));
            // As in git, nothing inside a denied folder can be let in again.
            let found =
                matches.find(|it| if self.allows { !it.is_none() } else { it.is_ignore() })?;
            found.inner().filter(|_| found.is_ignore()).map(|glob| glob.original())
        });
        match (found, self.allows) {
            (Some(glob), false) => Some(format!("the rule {glob} denies it")),
            (None, true) => Some(format!("it allows only {}", self.text)),
            _ => None,
        }
    }

    /// The rule that names a link to `path`, or to a folder above it, in words.
    pub fn objection_to_target(&self, path: &Path) -> Option<String> {
        let leads_there = |name: &Path| name.canonicalize().is_ok_and(|it| path.starts_with(it));
        let (glob, _) =
            self.names.iter().find(|(_, name)| name.is_symlink() && leads_there(name))?;
        Some(format!("the rule {glob} denies a link that leads to it"))
    }
}

/// Converts a glob to a `.gitignore` line, and returns the root that it names, if any. This also
/// accepts `./x` and a file's absolute path, which people often write.
fn line(roots: &Roots, written: &str) -> Result<(Option<PathBuf>, String)> {
    let (sign, glob) = written.strip_prefix('!').map_or(("", written), |rest| ("!", rest));
    let heads = Path::new(glob).ancestors().filter(|head| head.is_absolute() && *head != "/");
    let mut heads = heads.filter_map(|head| Some((head, head.canonicalize().ok()?)));
    let named = heads.clone().find(|(_, real)| roots.all().contains(real));
    let is_above = |(head, real): (&Path, PathBuf)| {
        let is_all = glob
            .get(head.as_os_str().len()..)
            .is_some_and(|rest| rest.trim_matches(['/', '*']).is_empty());
        is_all && roots.all().iter().any(|root| root.starts_with(&real))
    };
    // A glob that matches nothing would look like a protection.
    if matches!(glob.trim(), "" | "." | "./" | "/")
        || glob.starts_with("~/")
        || glob.split('/').any(|name| name == "..")
        || named.is_none() && heads.any(is_above)
    {
        return Err(Error::invalid(format!(
            "The glob {written:?} names no file below a root. Write it as a line of .gitignore in the \
             root, with ./ for the root itself."
        )));
    }
    let line = match named.as_ref().map(|(head, _)| &glob[head.as_os_str().len()..]) {
        Some("" | "/") => "**".into(),
        Some(rest) => rest.into(),
        None if glob.starts_with("./") => glob[1..].into(),
        None if glob.starts_with('#') => format!("\\{glob}"),
        None => glob.to_owned(),
    };
    Ok((named.map(|(_, root)| root), sign.chars().chain(line.nfc()).collect()))
}
