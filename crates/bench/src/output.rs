//! What all commands share: their common options, progress, tables and result files.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use crate::work::DISK;

/// The options that the commands share: which rows to measure, where, and where the results go.
#[derive(Debug, clap::Args)]
pub struct Common {
    /// Only rows whose name contains one of these words
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// The folder to work in [default: /var/tmp, or /dev/shm for `memory`]. `compare` takes several,
    /// by default both of those, and draws its chart from the first
    #[arg(long = "dir", value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
    /// The folder for the result files
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    out: PathBuf,
}

impl Common {
    /// The folder to work in, which is on a disk unless the user chose another.
    pub fn dir(&self) -> &Path {
        self.dir_or(DISK)
    }

    pub fn dir_or<'a>(&'a self, default: &'a str) -> &'a Path {
        self.dirs.last().map_or(default.as_ref(), |dir| dir)
    }

    /// The items whose name passes the filter.
    pub fn choose<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> String,
    ) -> Result<Vec<T>> {
        let (mut chosen, mut names) = (Vec::new(), Vec::new());
        for item in items {
            let name = name(&item);
            let fits = |word: &String| name.to_lowercase().contains(&word.to_lowercase());
            if self.filters.is_empty() || self.filters.iter().any(fits) {
                chosen.push(item);
            }
            names.push(name);
        }
        ensure!(!chosen.is_empty(), "no row fits the filter. There are:\n  {}", names.join("\n  "));
        Ok(chosen)
    }

    pub fn save(&self, name: &str, content: &str) -> Result<()> {
        let path = self.out.join(name);
        (fs::create_dir_all(&self.out).and_then(|()| fs::write(&path, content)))
            .with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("Wrote {}", path.display());
        Ok(())
    }

    /// Prints the Markdown, and saves it beside the figures as JSON.
    pub fn publish(&self, name: &str, markdown: &str, results: impl Serialize) -> Result<()> {
        let words = ["fileward-bench".into()].into_iter().chain(env::args().skip(1));
        let (command, machine) = (words.collect::<Vec<_>>().join(" "), machine());
        let markdown = format!("`{command}` on {machine}.\n\n{markdown}");
        println!("{markdown}");
        self.save(&format!("{name}.md"), &markdown)?;
        let all = json!({"command": command, "machine": machine, "results": results});
        self.save(&format!("{name}.json"), &format!("{all:#}\n"))
    }
}

/// Parses a positive number of seconds.
pub fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(!time.is_zero(), "it must be more than zero");
    Ok(time)
}

/// A field of a file in `/proc` whose lines are `name: value`.
pub fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'))?.1;
    Some(value.trim().into())
}

fn machine() -> String {
    let cores = thread::available_parallelism().map_or(0, usize::from);
    let processor = proc_field("/proc/cpuinfo", "model name").unwrap_or(env::consts::ARCH.into());
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let build = if cfg!(debug_assertions) { ", in a DEBUG build" } else { "" };
    format!("{cores} cores of {processor}, {} {}{build}", env::consts::OS, kernel.trim())
}

/// The type of the file system that holds `folder`, such as `ext4`.
pub fn file_system(folder: &Path) -> Result<String> {
    let folder =
        folder.canonicalize().with_context(|| format!("no folder {}", folder.display()))?;
    let mounts = fs::read_to_string("/proc/mounts").unwrap_or_default();
    let holder = (mounts.lines().map(|line| line.split(' ').skip(1)))
        .filter_map(|mut fields| fields.next().zip(fields.next()))
        .filter(|(mount_point, _)| folder.starts_with(mount_point))
        .max_by_key(|(mount_point, _)| mount_point.len());
    Ok(holder.map_or("an unknown file system", |(_, kind)| kind).into())
}

/// A bar on standard error, which is drawn only on a terminal.
pub fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{elapsed:>4} {bar:24} {pos}/{len} {wide_msg}");
    ProgressBar::new(steps as u64)
        .with_style(style.expect("the template is valid"))
        .with_finish(indicatif::ProgressFinish::AndClear)
}

/// A Markdown table whose columns line up on a terminal too.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max)
    });
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|\n"
    };
    rows.iter().map(line).collect()
}

/// A whole number with its thousands marked.
pub fn count(value: f64) -> String {
    indicatif::HumanCount(value.round() as u64).to_string()
}

/// A time, in a unit that suits it.
pub fn time(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.0} µs", seconds * 1e6),
        ..1e-2 => format!("{:.2} ms", seconds * 1e3),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}
