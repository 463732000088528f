//! `memory`: the peak resident size of the library and of the servers. It needs Linux's `/proc`.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fileward::{EditRequest, Fileward};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::client::{Call, Client, Face, IN_FLIGHT, SESSION, Settings};
use crate::output::{Common, count, proc_field, progress, table};
use crate::programs::{Peer, Programs};
use crate::work::{KB, Lane, MB, Shape, TMPFS, Until, Work, source};

const DEFAULTS: Settings = Settings::syncing(true);
/// Several times as long as an idle file actor lives.
const REAPING_WAIT: Duration = Duration::from_secs(20);

/// The options of `memory`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
    /// How many different files the library edits
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    files: usize,
    /// How many files the server's session reads
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    reads: usize,
    /// The size of the large file
    #[arg(long, value_name = "MB", default_value_t = 100)]
    large: usize,
}

#[derive(Serialize)]
struct Finding {
    what: String,
    value: f64,
    unit: &'static str,
}

impl Finding {
    /// The peak resident size of a process so far.
    fn peak(what: String, process: u32) -> Result<Self> {
        let field = proc_field(&format!("/proc/{process}/status"), "VmHWM");
        let kibibytes: f64 = field.context("cannot read /proc")?.trim_end_matches(" kB").parse()?;
        Ok(Self { what, value: kibibytes / 1024.0, unit: " MiB" })
    }

    fn cells(&self) -> [String; 2] {
        let value = format!("{}{}", (self.value * 10.0).round() / 10.0, self.unit);
        [self.what.clone(), value]
    }
}

/// Measures the peak memory of each chosen part.
pub async fn run(options: Options, programs: Programs) -> Result<()> {
    let parts = options
        .common
        .choose(["files", "idle", "session", "large", "replace_all"], |part| part.to_string())?;
    let (binary, folder) = (programs.fileward().await?, options.common.dir_or(TMPFS));
    let mut findings = Vec::new();
    // The library's part comes first, because it measures this very process.
    for part in parts {
        findings.extend(match part {
            "files" => many_files(folder, options.files).await?,
            "idle" => idle_servers(&programs, &binary, folder).await?,
            "session" => vec![long_session(&binary, folder, options.reads).await?],
            "large" => vec![large_edit(&binary, folder, options.large).await?],
            _ => vec![replace_all(&binary, folder, options.large).await?],
        });
    }
    let markdown = table(["peak resident size", "measured"], findings.iter().map(Finding::cells));
    options.common.publish("memory", &markdown, findings)
}

async fn many_files(folder: &Path, files: usize) -> Result<Vec<Finding>> {
    let work = Work::create(folder, Shape::single(KB))?;
    let (ward, bar) = (Fileward::open(work.root())?, progress(files));
    let peak = |files: usize| {
        let what = format!("library, after edits of {} files", count(files as f64));
        Finding::peak(what, std::process::id())
    };
    edit_new_files(&ward, &work, 0..files / 10, &bar).await?;
    let early = peak(files / 10)?;
    edit_new_files(&ward, &work, files / 10..files, &bar).await?;
    let late = peak(files)?;

    let start = Instant::now();
    while ward.counters().live_actors > 0 && start.elapsed() < REAPING_WAIT {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let alive = ward.counters().live_actors;
    ward.shutdown().await;
    let what = "file actors alive once idle".into();
    Ok(vec![early, late, Finding { what, value: alive as f64, unit: "" }])
}

/// Edits files with no session. Each is made just before and removed after, so the folder stays small.
async fn edit_new_files(
    ward: &Fileward,
    work: &Work,
    numbers: Range<usize>,
    bar: &ProgressBar,
) -> Result<()> {
    (stream::iter(numbers).map(Ok))
        .try_for_each_concurrent(IN_FLIGHT, async |number| {
            let path = work.root().join(format!("new_{number}.rs"));
            let mut lanes =
                [Lane { path: path.clone(), prefix: format!("let n{number} = \""), done: 0 }];
            fs::write(&path, source("", KB, &lanes))?;
            Call::next_edit(&lanes[0]).on_library(ward).await?;
            lanes[0].done += 1;
            ensure!(fs::read_to_string(&path)? == source("", KB, &lanes), "{path:?} is wrong");
            bar.inc(1);
            Ok(fs::remove_file(path)?)
        })
        .await
}

async fn idle_servers(programs: &Programs, binary: &Path, folder: &Path) -> Result<Vec<Finding>> {
    let work = Work::create(folder, Shape::single(KB))?;
    let idle = async |name: &str, server: Client| {
        server.connection()?.list_tools().await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        final_peak(format!("{name}, idle MCP server"), server).await
    };
    let mut findings = Vec::new();
    for peer in programs.available(&Peer::SERVERS).await {
        let server = Client::peer_server(programs.server(peer, work.root())).await?;
        findings.push(idle(peer.name(), server).await?);
    }
    let own = Client::open(Face::Mcp, binary, work.root(), DEFAULTS).await?;
    findings.push(idle("fileward", own).await?);
    Ok(findings)
}

async fn long_session(binary: &Path, folder: &Path, reads: usize) -> Result<Finding> {
    let work = Work::create(folder, Shape::files(reads, 4 * KB))?;
    let what = format!("MCP server, a session has read {} files of 4 KB", count(reads as f64));
    final_peak(what, server_that_read(binary, &work).await?).await
}

async fn large_edit(binary: &Path, folder: &Path, megabytes: usize) -> Result<Finding> {
    let mut work = Work::create(folder, Shape::single(megabytes * MB))?;
    let server = server_that_read(binary, &work).await?;
    server.run(&mut work, Until::Edits(1)).await?;
    work.verify()?;
    let what = format!("MCP server, a read and an edit of a {megabytes} MB file");
    final_peak(what, server).await
}

async fn replace_all(binary: &Path, folder: &Path, megabytes: usize) -> Result<Finding> {
    // Each line has 50 bytes, so a file of 100 MB has two million matches.
    let lines = megabytes * MB / 50;
    let text = |name: &str| -> String {
        (0..lines).map(|n| format!("static ITEM_{n:010}: Item = {name}({n:010});\n")).collect()
    };
    let work = Work::create(folder, Shape::single(KB))?;
    let path = &work.lanes[0].path;
    fs::write(path, text("item"))?;
    let server = server_that_read(binary, &work).await?;
    server
        .call(SESSION, Call::Edits(EditRequest::new(path).replace_all("item(", "entry(")))
        .await?;
    ensure!(fs::read_to_string(path)? == text("entry"), "the file is wrong afterwards");
    let matches = count(lines as f64);
    let what = format!("MCP server, `replace_all` with {matches} matches in a {megabytes} MB file");
    final_peak(what, server).await
}

async fn server_that_read(binary: &Path, work: &Work) -> Result<Client> {
    let server = Client::open(Face::Mcp, binary, work.root(), DEFAULTS).await?;
    server.read_all(SESSION, work).await?;
    Ok(server)
}

async fn final_peak(what: String, server: Client) -> Result<Finding> {
    let finding = Finding::peak(what, server.connection()?.process_id()?);
    server.close().await?;
    finding
}
