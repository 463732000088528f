//! Finds real source files on this system, and the functions in them that a trial can use.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use walkdir::WalkDir;

use crate::model::{File, Language, Piece, Side};
use crate::parse::parse;

const FILES_PER_LANGUAGE: usize = 200;

/// Not generated, and in different styles. `Cargo.lock` fixes their versions.
const CRATES: [&str; 8] =
    ["actix", "clap_builder", "jiff", "rusqlite", "rustix", "serde_json", "similar", "tokio"];

pub struct Source {
    pub path: PathBuf,
    pub file: File,
    /// The positions of the functions that have a neighbour.
    targets: Vec<usize>,
    /// Those of them that look like a neighbour.
    alike: Vec<usize>,
}

pub struct Sources(Vec<Source>);

impl Sources {
    pub fn find() -> Self {
        let mut sources = load(Language::Python, "py", &[python_library()]);
        sources.extend(load(Language::Rust, "rs", &crate_folders()));
        Sources(sources)
    }

    /// A file and the position of a function in it, if the file has one of the kind.
    pub fn pick(&self, rng: &mut Rng, alike: bool) -> Option<(&Source, usize)> {
        let source = rng.choice(&self.0)?;
        Some((source, *rng.choice(if alike { &source.alike } else { &source.targets })?))
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn python_library() -> PathBuf {
    let script = "import sysconfig; print(sysconfig.get_paths()['stdlib'])";
    output(Command::new("python3").args(["-c", script])).trim_end().into()
}

fn crate_folders() -> Vec<PathBuf> {
    let arguments = ["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"];
    let metadata = output(Command::new(env!("CARGO")).args(arguments));
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages
        .filter(|package| CRATES.iter().any(|name| package["name"] == *name))
        .map(|package| Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src"))
        .collect()
}

fn load(language: Language, extension: &str, folders: &[PathBuf]) -> Vec<Source> {
    // The files in `encodings` are generated, and so many that they would fill half of the trials.
    let skipped = ["test", "tests", "idle_test", "site-packages", "dist-packages", "encodings"];
    let is_wanted = |entry: &walkdir::DirEntry| !skipped.iter().any(|it| entry.file_name() == *it);
    let mut paths: Vec<_> = folders
        .iter()
        .flat_map(|folder| WalkDir::new(folder).into_iter().filter_entry(is_wanted))
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .collect();
    paths.sort();
    Rng::with_seed(1).shuffle(&mut paths);
    let usable = paths.into_iter().filter_map(|path| source(language, path));
    let sources: Vec<_> = usable.take(FILES_PER_LANGUAGE).collect();
    assert!(sources.len() >= FILES_PER_LANGUAGE / 2, "too few sources in {folders:?}");
    sources
}

fn source(language: Language, path: PathBuf) -> Option<Source> {
    let text = fs::read_to_string(&path).ok()?;
    let is_plain = text.ends_with('\n') && !text.contains(['\r', '\0', '\x0C', '\u{FEFF}']);
    if !is_plain || text.len() > 24_000 {
        return None;
    }
    let file = parse(language, &text);
    assert!(file.text(Side::Before) == text, "the pieces of {path:?} do not add up to it");
    let is_target =
        |at: &usize| file.pieces[*at].name.is_some() && !file.neighbours(*at).is_empty();
    let targets: Vec<_> = (0..file.pieces.len()).filter(is_target).collect();
    let has_like = |at: &usize| {
        file.neighbours(*at).iter().any(|other| look_alike(&file.pieces[*at], &file.pieces[*other]))
    };
    let alike = targets.iter().copied().filter(has_like).collect();
    (targets.len() >= 3).then_some(Source { path, file, targets, alike })
}

/// Whether a quarter of the first one's lines with words are in the second too.
fn look_alike(first: &Piece, second: &Piece) -> bool {
    let worded = first.lines.iter().filter(|line| line.text.contains(char::is_alphanumeric));
    worded.clone().filter(|line| second.has_line(&line.text)).count() * 4 >= worded.count()
}
