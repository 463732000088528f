//! The ways to make a call, behind one interface, so that one loop drives them all.

mod call;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use fileward::{Builder, Error, Fileward, NamedSessions, OnStale, Policy};
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub(crate) use self::call::Call;
use crate::mcp::Connection;
use crate::programs::command;
use crate::work::{Lane, Until, Work};

/// The session that makes the measured calls.
pub const SESSION: &str = "bench";
/// How many calls are in flight while a benchmark is set up.
pub(crate) const IN_FLIGHT: usize = 32;

/// One of fileward's interfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Face {
    Library,
    Cli,
    Mcp,
}

impl Face {
    pub fn name(self) -> &'static str {
        match self {
            Self::Library => "library",
            Self::Cli => "CLI",
            Self::Mcp => "MCP",
        }
    }
}

/// The only options of fileward that the benchmarks vary.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Whether commits are synced.
    pub sync: bool,
    /// Whether stale changes are merged.
    pub merge: bool,
    /// How many globs the policy has. Glob `n` denies reading `*.secret{n}`.
    pub globs: usize,
}

impl Settings {
    /// fileward's defaults, with the sync turned on or off.
    pub const fn syncing(sync: bool) -> Self {
        Self { sync, merge: false, globs: 0 }
    }

    fn denied(self) -> impl Iterator<Item = String> {
        (0..self.globs).map(|n| format!("*.secret{n}"))
    }

    /// A builder with these options, except the policy, which belongs to a handle.
    pub(crate) fn builder(self, root: &Path) -> Builder {
        let on_stale = if self.merge { OnStale::Merge } else { OnStale::Reject };
        Fileward::builder(root).sync(self.sync).on_stale(on_stale)
    }

    /// The start of a command line with these options.
    pub(crate) fn command(self, binary: &Path, root: &Path) -> Command {
        let mut command = command(binary);
        command.arg("--root").arg(root);
        command.args((!self.sync).then_some("--no-sync"));
        command.args([if self.merge { "--on-stale=merge" } else { "--on-stale=reject" }]);
        command.args(self.denied().map(|glob| format!("--deny-read={glob}")));
        command
    }
}

/// The part of a result or an error object that the benchmarks look at.
#[derive(Default, Deserialize)]
struct Answer {
    #[serde(default)]
    notices: Vec<String>,
    error: Option<Error>,
}

impl Answer {
    fn into_notices(self) -> Result<Vec<String>> {
        self.error.map_or(Ok(self.notices), |error| Err(error.into()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    #[serde(default)]
    is_error: bool,
    structured_content: Option<Answer>,
}

/// Something that edits the files under one root.
pub struct Client(Route);

enum Route {
    Library(Fileward),
    Cli { binary: PathBuf, root: PathBuf, settings: Settings },
    Mcp(Connection),
    PeerServer(Connection),
    BareProgram { binary: PathBuf, sync: bool },
}

impl Client {
    /// fileward's library.
    pub fn library(root: &Path, settings: Settings) -> Result<Self> {
        let mut ward = settings.builder(root).build()?;
        if settings.globs > 0 {
            ward = ward.with_policy(&settings.denied().fold(Policy::new(), Policy::deny_read))?;
        }
        Ok(Self(Route::Library(ward)))
    }

    /// fileward, through one of its interfaces.
    pub(crate) async fn open(
        face: Face,
        binary: &Path,
        root: &Path,
        settings: Settings,
    ) -> Result<Self> {
        Ok(match face {
            Face::Library => Self::library(root, settings)?,
            Face::Cli => Self(Route::Cli { binary: binary.into(), root: root.into(), settings }),
            Face::Mcp => {
                // Notices and refusals are checked, and only a structured reply has them as fields.
                let mut server = settings.command(binary, root);
                Self(Route::Mcp(Connection::open(server.args(["mcp", "--structured"])).await?))
            }
        })
    }

    /// A peer's MCP server, which is only asked to edit.
    pub(crate) async fn peer_server(mut server: Command) -> Result<Self> {
        Ok(Self(Route::PeerServer(Connection::open(&mut server).await?)))
    }

    /// The program `bare-edit`.
    pub(crate) fn bare_program(binary: &Path, sync: bool) -> Self {
        Self(Route::BareProgram { binary: binary.into(), sync })
    }

    /// Makes one call, and returns its notices. fileward's refusals are a [`fileward::Error`].
    pub(crate) async fn call(&self, session: &str, call: Call) -> Result<Vec<String>> {
        match (&self.0, call) {
            (Route::Library(ward), call) => Ok(call.on_library(&ward.session(session)?).await?),
            (Route::Cli { binary, root, settings }, call) => {
                let (words, input) = call.into_command();
                let mut command = settings.command(binary, root);
                run(command.args(["--json", "--session", session]).args(words), input).await
            }
            (Route::Mcp(server), call) => {
                let (tool, mut arguments) = call.into_tool();
                arguments["session"] = session.into();
                let result: ToolResult = server.call(tool, arguments).await?;
                result.structured_content.context("no structured content")?.into_notices()
            }
            (Route::PeerServer(server), Call::Edit { path, old, new }) => {
                let arguments = json!({"path": path, "edits": [{"oldText": old, "newText": new}]});
                let result: ToolResult = server.call("edit_file", arguments).await?;
                ensure!(!result.is_error, "the edit of `{old}` was refused");
                Ok(Vec::new())
            }
            (Route::BareProgram { binary, sync }, Call::Edit { path, old, new }) => {
                let flag = (!sync).then_some("--no-sync");
                run(command(binary).arg(path).args([old, new]).args(flag), None).await
            }
            (_, call) => bail!("only fileward is asked for {call:?}"),
        }
    }

    /// Has `session` read all the files, where reads are checked.
    pub async fn read_all(&self, session: &str, work: &Work) -> Result<()> {
        match &self.0 {
            Route::Library(_) | Route::Mcp(_) => self.read_each(session, work).await,
            // The library stores the same stamps as one process for each file would, but far faster.
            Route::Cli { root, settings, .. } => {
                let ward = settings.builder(root).named_sessions(NamedSessions::Shared).build()?;
                let library = Self(Route::Library(ward));
                library.read_each(session, work).await?;
                library.close().await
            }
            Route::PeerServer(_) | Route::BareProgram { .. } => Ok(()),
        }
    }

    async fn read_each(&self, session: &str, work: &Work) -> Result<()> {
        (stream::iter(work.paths()).map(Ok))
            .try_for_each_concurrent(IN_FLIGHT, async |path| {
                self.call(session, Call::Read(path.into())).await.map(drop)
            })
            .await
    }

    /// Makes the lane's next edit, and returns its notices.
    pub(crate) async fn advance(&self, session: &str, lane: &mut Lane) -> Result<Vec<String>> {
        let notices = self.call(session, Call::next_edit(lane)).await?;
        lane.done += 1;
        Ok(notices)
    }

    /// Runs all lanes at once. A lane stops at its first failure; the others go on, so that no call
    /// is left in flight uncounted.
    pub async fn run(&self, work: &mut Work, until: Until) -> Result<()> {
        let lanes = work.lanes.iter_mut().map(async |lane| {
            for _ in (0..).take_while(|&edits| !until.reached(edits)) {
                self.advance(SESSION, lane).await?;
            }
            Ok(())
        });
        join_all(lanes).await.into_iter().collect()
    }

    /// The handle, if this is the library.
    pub(crate) fn ward(&self) -> Result<&Fileward> {
        match &self.0 {
            Route::Library(ward) => Ok(ward),
            _ => bail!("this is not the library"),
        }
    }

    /// The connection, if this is a server.
    pub(crate) fn connection(&self) -> Result<&Connection> {
        match &self.0 {
            Route::Mcp(server) | Route::PeerServer(server) => Ok(server),
            _ => bail!("this is not a server"),
        }
    }

    /// Waits until all that was started has ended.
    pub async fn close(self) -> Result<()> {
        match self.0 {
            Route::Library(ward) => ward.shutdown().await,
            Route::Mcp(server) | Route::PeerServer(server) => server.close().await?,
            Route::Cli { .. } | Route::BareProgram { .. } => {}
        }
        Ok(())
    }
}

/// Runs a command that prints a result object, an error object, or nothing.
async fn run(command: &mut Command, input: Option<String>) -> Result<Vec<String>> {
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    if let Some((mut pipe, input)) = child.stdin.take().zip(input) {
        pipe.write_all(input.as_bytes()).await?;
    }
    let output = child.wait_with_output().await?;
    let answer: Answer = match &output.stdout[..] {
        [] => Answer::default(),
        printed => serde_json::from_slice(printed)?,
    };
    let notices = answer.into_notices()?;
    ensure!(output.status.success(), "{:?} failed: {}", command.as_std(), output.status);
    Ok(notices)
}
