//! What the tests of the text engine share.
#![allow(dead_code, reason = "each test file uses a different part")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use fileward_core::text::{self, DiffSide, Encoding, Span, delta};
use proptest::test_runner::{Config, RngSeed};

/// A fixed seed and no files of past failures. `PROPTEST_CASES` asks for a longer run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// The ways in which a text with LF ends may be stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Lf,
    Crlf,
    Bom,
    Utf16LeCrlf,
    Utf16Be,
}

impl Form {
    pub const ALL: [Form; 5] = [Form::Lf, Form::Crlf, Form::Bom, Form::Utf16LeCrlf, Form::Utf16Be];

    pub fn store(self, text: &str) -> Vec<u8> {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
            [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(bytes).collect()
        };
        match self {
            Form::Lf => text.into(),
            Form::Crlf => text.replace('\n', "\r\n").into(),
            Form::Bom => format!("\u{FEFF}{text}").into(),
            Form::Utf16LeCrlf => utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
            Form::Utf16Be => utf16(text, u16::to_be_bytes),
        }
    }
}

pub fn side<'a>(path: &'a str, bytes: &'a [u8]) -> Option<DiffSide<'a>> {
    Some(DiffSide { path: path.as_bytes(), bytes, mode: 0o100644, from_top: false })
}

/// Checks that the spans, the delta and the diff of a change all lead from `old` to `new`.
pub fn check_change(old: &[u8], new: &[u8], spans: &[Span], encoding: Option<Encoding>) {
    let mut done = (0, 0);
    for span in spans {
        assert_eq!(old[done.0..span.old.start], new[done.1..span.new.start]);
        done = (span.old.end, span.new.end);
    }
    assert_eq!(old[done.0..], new[done.1..]);

    let record = delta::encode(old, new, spans, &[]);
    assert_eq!(delta::forward(&record, old).as_deref(), Some(new));
    assert_eq!(delta::backward(&record, new).as_deref(), Some(old));
    assert!(delta::revert_within(&record, new).is_none_or(|reverted| reverted == old));

    if let (Ok(old), Ok(new), None) = (str::from_utf8(old), str::from_utf8(new), encoding)
        && !old.contains('\0')
        && !new.contains('\0')
    {
        let diff = text::diff(side("f", old.as_bytes()), side("f", new.as_bytes()), spans, None);
        assert_eq!(apply_diff(old, &diff), new, "{diff}");
    }
}

/// Applies a unified diff of one file, with no tolerance for wrong numbers or context.
fn apply_diff(old: &str, diff: &str) -> String {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let (mut new, mut done) = (Vec::<&str>::new(), 0);
    let mut lines = diff.split_inclusive('\n').skip(2).peekable();
    while let Some(header) = lines.next() {
        let [old_range, new_range] = [1, 2].map(|word| {
            let range = &header.split(' ').nth(word).unwrap()[1..];
            let (first, count) = range.split_once(',').unwrap_or((range, "1"));
            let (first, count): (usize, usize) = (first.parse().unwrap(), count.parse().unwrap());
            let start = first - usize::from(count > 0);
            start..start + count
        });
        new.extend(&old[done..old_range.start]);
        done = old_range.start;
        assert_eq!(new.len(), new_range.start);
        while let Some(mut line) = lines.next_if(|line| !line.starts_with('@')) {
            if lines.next_if(|line| line.starts_with('\\')).is_some() {
                line = &line[..line.len() - 1];
            }
            if !line.starts_with('+') {
                assert_eq!(old[done], &line[1..]);
                done += 1;
            }
            if !line.starts_with('-') {
                new.push(&line[1..]);
            }
        }
        assert_eq!((done, new.len()), (old_range.end, new_range.end));
    }
    new.concat() + &old[done..].concat()
}

/// Runs git in `dir`, apart from the user's settings and from any repository around it.
pub fn git(dir: &Path, args: &[&str]) -> Output {
    Command::new("git")
        .args(args)
        .current_dir(dir)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap())
        .env_remove("GIT_DIR")
        .output()
        .expect("these tests need git")
}

pub fn git_apply(dir: &Path, diff: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, diff).unwrap();
    let output = git(dir, &["apply", file.path().to_str().unwrap()]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// `count` source files of this crate's dependencies, with LF ends. `Cargo.lock` fixes which.
pub fn real_sources(count: usize) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut paths = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let names =
            ["blake3", "jiff", "memchr", "proptest", "rustix", "schemars", "serde_json", "similar"];
        if names.iter().any(|name| package["name"] == *name) {
            let manifest = Path::new(package["manifest_path"].as_str().unwrap());
            collect_sources(manifest.parent().unwrap(), &mut paths);
        }
    }
    paths.sort();
    fastrand::Rng::with_seed(1).shuffle(&mut paths);
    let texts = paths.iter().filter_map(|path| std::fs::read_to_string(path).ok());
    let sources: Vec<_> = texts
        .filter(|text| (1000..24_000).contains(&text.len()) && text.lines().count() > 30)
        .filter(|text| text.ends_with('\n') && !text.contains(['\r', '\0', '\u{FEFF}']))
        .take(count)
        .collect();
    assert_eq!(sources.len(), count);
    sources
}

fn collect_sources(dir: &Path, paths: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        let extension = path.extension().and_then(|it| it.to_str());
        if path.is_dir() {
            collect_sources(&path, paths);
        } else if matches!(extension, Some("rs" | "c" | "h" | "py" | "md" | "toml")) {
            paths.push(path);
        }
    }
}
