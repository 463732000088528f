//! The programs that are measured: this workspace's binaries, and the peers in a cache folder.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::Value;
use tokio::process::Command;

const NODE_MAJOR: u32 = 22;

/// Where the programs are.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Programs")]
pub struct Programs {
    /// Measure this fileward binary instead of building the workspace's
    #[arg(long, global = true, value_name = "FILE")]
    fileward: Option<PathBuf>,
    /// The folder that the peers are installed in [default: ~/.cache/fileward-bench]
    #[arg(long, global = true, value_name = "DIR", env = "FILEWARD_BENCH_PEERS")]
    peers: Option<PathBuf>,
}

/// Another project's way to edit a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Peer {
    Pi,
    NodeServer,
    RustServer,
}

impl Peer {
    pub const SERVERS: [Self; 2] = [Self::NodeServer, Self::RustServer];
    pub const ALL: [Self; 3] = [Self::Pi, Self::NodeServer, Self::RustServer];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::NodeServer => "server-filesystem",
            Self::RustServer => "rust-mcp-filesystem",
        }
    }

    /// The package's name in its registry, and the pinned version.
    pub fn package(self) -> (&'static str, &'static str) {
        match self {
            Self::Pi => ("@earendil-works/pi-coding-agent", "1.11.0"),
            Self::NodeServer => ("@modelcontextprotocol/server-filesystem", "2026.8.31"),
            Self::RustServer => ("rust-mcp-filesystem", "0.4.5"),
        }
    }

    pub fn pinned(self) -> String {
        let (name, version) = self.package();
        format!("{name}@{version}")
    }
}

/// Prepares a command whose process is killed when its handle is dropped. It does not inherit the
/// variables that would skew a measurement.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // `cargo run` sets the library path, which slows the start of every process.
    for variable in ["LD_LIBRARY_PATH", "FILEWARD_SESSION", "FILEWARD_TURN"] {
        command.env_remove(variable);
    }
    command.kill_on_drop(true);
    command
}

async fn run(command: &mut Command) -> Result<()> {
    let program = command.as_std().get_program().display().to_string();
    let status = command.status().await.with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}

async fn printed_version(mut command: Command) -> Option<String> {
    let output = command.arg("--version").output().await.ok()?;
    Some(String::from_utf8(output.stdout).ok()?.split_whitespace().last()?.into())
}

/// Builds a binary of this workspace in the harness's own profile, so that it lies beside it.
pub(crate) async fn build(package: &str, binary: &str) -> Result<PathBuf> {
    let harness = env::current_exe()?;
    let profile = harness.parent().and_then(Path::file_name).context("not in a target folder")?;
    let profile = if profile == "debug" { OsStr::new("dev") } else { profile };
    let mut cargo = command(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--package", package, "--bin", binary, "--profile"]).arg(profile);
    cargo.arg("--manifest-path").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml"));
    run(&mut cargo).await?;
    Ok(harness.with_file_name(binary))
}

impl Programs {
    /// The `fileward` binary, built first unless one was named.
    pub(crate) async fn fileward(&self) -> Result<PathBuf> {
        match &self.fileward {
            Some(path) => path.canonicalize().with_context(|| format!("no {}", path.display())),
            None => build("fileward-cli", "fileward").await,
        }
    }

    pub(crate) fn peers_folder(&self) -> PathBuf {
        let folder = self.peers.clone().unwrap_or_else(|| {
            let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
            cache
                .unwrap_or(env::home_dir().unwrap_or_default().join(".cache"))
                .join("fileward-bench")
        });
        std::path::absolute(&folder).unwrap_or(folder)
    }

    /// A program of Node.js: the one installed with the peers, or else the one on the path.
    pub(crate) fn node(&self, program: &str) -> Command {
        let own = self.peers_folder().join("node/bin");
        let mut command = command(program);
        if own.exists() {
            let inherited = env::var_os("PATH").unwrap_or_default();
            let folders = [own.clone()].into_iter().chain(env::split_paths(&inherited));
            command = self::command(own.join(program));
            command.env("PATH", env::join_paths(folders).unwrap_or_default());
        }
        command
    }

    /// The version of Node.js, if it is new enough for the peers.
    pub(crate) async fn node_version(&self) -> Option<String> {
        let version = printed_version(self.node("node")).await?;
        let major: u32 = version.strip_prefix('v')?.split('.').next()?.parse().ok()?;
        (major >= NODE_MAJOR).then_some(version)
    }

    fn npm_folder(&self, peer: Peer) -> PathBuf {
        self.peers_folder().join("node_modules").join(peer.package().0)
    }

    fn rust_server(&self) -> Command {
        command(self.peers_folder().join("bin").join(Peer::RustServer.name()))
    }

    /// The command that serves `root` with one of [`Peer::SERVERS`].
    pub(crate) fn server(&self, peer: Peer, root: &Path) -> Command {
        let mut server;
        if peer == Peer::RustServer {
            server = self.rust_server();
            server.arg("--allow-write");
        } else {
            server = self.node("node");
            server.arg(self.npm_folder(peer).join("dist/index.js"));
        }
        server.arg(root);
        server
    }

    async fn installed_version(&self, peer: Peer) -> Option<String> {
        if peer == Peer::RustServer {
            return printed_version(self.rust_server()).await;
        }
        self.node_version().await?;
        let manifest = fs::read(self.npm_folder(peer).join("package.json")).ok()?;
        Some(serde_json::from_slice::<Value>(&manifest).ok()?["version"].as_str()?.into())
    }

    async fn has(&self, peer: Peer) -> bool {
        self.installed_version(peer).await.as_deref() == Some(peer.package().1)
    }

    /// Those of `peers` that can be run at their pinned version. The others are reported.
    pub(crate) async fn available(&self, peers: &[Peer]) -> Vec<Peer> {
        let mut found = Vec::new();
        for &peer in peers {
            if self.has(peer).await {
                found.push(peer);
            } else {
                eprintln!("Skipping {}: run `fileward-bench install` to get it.", peer.pinned());
            }
        }
        found
    }

    /// Installs the missing peers, and Node.js from conda-forge if the one on the path is too old.
    pub async fn install(&self) -> Result<()> {
        let folder = self.peers_folder();
        fs::create_dir_all(&folder)?;
        if self.node_version().await.is_none() {
            let mut micromamba = command("micromamba");
            micromamba.args(["create", "--yes", "--channel", "conda-forge", "--prefix"]);
            run(micromamba.arg(folder.join("node")).arg(format!("nodejs={NODE_MAJOR}")))
                .await
                .with_context(|| format!("put Node.js {NODE_MAJOR} or micromamba on the path"))?;
        }
        for peer in Peer::ALL {
            if !self.has(peer).await {
                let mut installer;
                if peer == Peer::RustServer {
                    installer = command("cargo");
                    installer.args(["install", "--locked", "--root"]);
                } else {
                    installer = self.node("npm");
                    installer.args(["install", "--save-exact", "--ignore-scripts", "--prefix"]);
                }
                run(installer.arg(&folder).arg(peer.pinned())).await?;
            }
            println!("{} is in {}", peer.pinned(), folder.display());
        }
        Ok(())
    }
}

/// A patch holds all its files open, and the usual soft limit is 1,024.
pub fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    // If this fails, so does the large patch, and it says why.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
