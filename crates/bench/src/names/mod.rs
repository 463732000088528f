//! `names`: how often the notice about names appears on real histories, and how often it catches a
//! planted rename. It needs git and Universal Ctags.
//!
//! `git` reads a history, `plant` makes the renames from what `source` knows of each language, and
//! `trial` plays two changes through the library.

mod git;
mod plant;
mod source;
mod trial;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use crate::output::{progress, table};
use git::Repository;
use plant::Planter;

/// The options of `names`.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// The git repositories, which are only read
    #[arg(value_name = "REPO", required = true)]
    repositories: Vec<PathBuf>,
    /// How many of the newest commits to take from each, not counting merges
    #[arg(long, value_name = "N", default_value_t = 1000)]
    commits: usize,
    /// The folder for `names.json`, which lists every notice on a real pair and every miss
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    out: PathBuf,
}

/// How often something happened, and in how many tries.
#[derive(Clone, Copy, Default, Serialize)]
struct Share {
    hits: usize,
    of: usize,
}

impl Share {
    fn add(&mut self, hit: bool) {
        self.hits += usize::from(hit);
        self.of += 1;
    }
}

#[derive(Default, Serialize)]
struct Figures {
    repository: String,
    commits: String,
    /// Real pairs with a notice in either order.
    pairs: Share,
    /// The same, where both commits change source code.
    code_pairs: Share,
    /// Planted collisions with a notice, when the rename lands first and when it lands second.
    caught: [Share; 2],
    notices: Vec<String>,
    misses: Vec<String>,
}

/// Measures each repository.
pub async fn run(options: Options) -> Result<()> {
    let mut all = Vec::new();
    for path in &options.repositories {
        all.push(measure(path, options.commits).await?);
    }
    let shares = |it: &Figures| [it.pairs, it.code_pairs, it.caught[0], it.caught[1]];
    let total = std::array::from_fn(|column| {
        let column = all.iter().map(|it| shares(it)[column]);
        column.fold(Share::default(), |a, b| Share { hits: a.hits + b.hits, of: a.of + b.of })
    });
    let rows = all.iter().map(|it| row(&it.repository, &it.commits, shares(it)));
    let header = [
        "repository",
        "commits",
        "real pairs with a notice",
        "of code alone",
        "caught, rename first",
        "caught, use first",
    ];
    println!("{}", table(header, rows.chain([row("all", "", total)])));
    fs::create_dir_all(&options.out)?;
    Ok(fs::write(options.out.join("names.json"), serde_json::to_string_pretty(&all)?)?)
}

fn row(name: &str, commits: &str, shares: [Share; 4]) -> [String; 6] {
    let [a, b, c, d] = shares.map(|Share { hits, of }| {
        format!("{hits}/{of} ({:.1}%)", 100.0 * hits as f64 / of.max(1) as f64)
    });
    [name.into(), commits.into(), a, b, c, d]
}

async fn measure(path: &Path, count: usize) -> Result<Figures> {
    let mut repository = Repository::open(path)?;
    let commits = repository.commits(count)?;
    let mut figures = Figures { repository: path.display().to_string(), ..Figures::default() };
    if let Some((newest, oldest)) = commits.first().zip(commits.last()) {
        figures.commits = format!("{:.8}..{:.8}", oldest.parent, newest.id);
    }
    let (bar, mut planter) = (progress(commits.len()), Planter::default());
    for commit in bar.wrap_iter(commits.iter()) {
        let Some(change) = repository.change(commit)? else { continue };
        if let Some(parent) = commits.iter().find(|it| it.id == commit.parent)
            && let Some(earlier) = repository.change(parent)?
        {
            let mut notices = trial::play(&earlier, &change, &[]).await?;
            if let Some(alone) = git::rebase(&change, &git::inverse(&earlier))?
                && let Some(after) = git::rebase(&earlier, &alone)?
            {
                notices.extend(trial::play(&alone, &after, &[]).await?);
            }
            figures.pairs.add(!notices.is_empty());
            if [&earlier, &change]
                .iter()
                .all(|it| it.keys().any(|path| source::language(path).is_some()))
            {
                figures.code_pairs.add(!notices.is_empty());
            }
            figures
                .notices
                .extend(notices.iter().map(|notice| format!("{:.8} {notice}", commit.id)));
        }
        if let Some(plant) = planter.plant(&mut repository, commit, &change)?
            && let Some(late_use) = git::rebase(&change, &plant.rename)?
            && let Some(late_rename) = git::rebase(&plant.rename, &change)?
        {
            let orders = [(&plant.rename, &late_use), (&change, &late_rename)];
            for (order, (first, second)) in orders.into_iter().enumerate() {
                let notices = trial::play(first, second, &[&plant.home]).await?;
                let caught = notices.iter().any(|it| it.contains(&format!("`{}`", plant.name)));
                figures.caught[order].add(caught);
                if !caught {
                    figures
                        .misses
                        .push(format!("{:.8} order {order}: {}", commit.id, plant.description));
                }
            }
        }
    }
    Ok(figures)
}
