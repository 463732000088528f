//! `replies`: what a model pays for its edits over MCP, with each server at its defaults.
//!
//! Each agent has its own server, as it does in real use. It reads the file once, which is not
//! counted, and again only after a refusal.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use serde::Serialize;
use serde_json::{Value, json};

use crate::agents::Team;
use crate::client::Call;
use crate::mcp::Connection;
use crate::output::{Common, count, table};
use crate::programs::{Peer, Programs, command};
use crate::work::{KB, Lane, Shape, Work};

/// The options of `replies`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    team: Team,
}

enum Server {
    Fileward(PathBuf),
    Peer(Peer),
}

impl Server {
    fn name(&self) -> &'static str {
        if let Self::Peer(peer) = self { peer.name() } else { "fileward" }
    }

    async fn start(&self, programs: &Programs, root: &Path) -> Result<Connection> {
        match self {
            Self::Fileward(binary) => {
                Connection::open(command(binary).arg("mcp").arg("--root").arg(root)).await
            }
            Self::Peer(peer) => Connection::open(&mut programs.server(*peer, root)).await,
        }
    }

    /// Translates a read or an edit by `session` into this server's tool name and arguments.
    fn spell(&self, call: Call, session: &str) -> (&'static str, Value) {
        match (self, call) {
            (Self::Peer(_), Call::Read(path)) => ("read_text_file", json!({"path": path})),
            (Self::Peer(_), Call::Edit { path, old, new }) => {
                ("edit_file", json!({"path": path, "edits": [{"oldText": old, "newText": new}]}))
            }
            (_, call) => {
                let (tool, mut arguments) = call.into_tool();
                arguments["session"] = session.into();
                (tool, arguments)
            }
        }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
struct Cost {
    /// The edits that were reported done, and those that are in the file at the end.
    done: u64,
    landed: u64,
    calls: u64,
    /// The text blocks of all replies, and their whole results as JSON.
    text_bytes: usize,
    result_bytes: usize,
    tool_list_bytes: usize,
}

impl Cost {
    fn add(&mut self, result: &Value) {
        let blocks = result["content"].as_array().into_iter().flatten();
        self.text_bytes += blocks.filter_map(|it| it["text"].as_str()).map(str::len).sum::<usize>();
        self.result_bytes += result.to_string().len();
        self.calls += 1;
    }
}

/// Measures each server with one agent, and with the whole team.
pub async fn run(options: Options, programs: Programs) -> Result<()> {
    let mut servers = vec![Server::Fileward(programs.fileward().await?)];
    servers.extend(programs.available(&Peer::SERVERS).await.into_iter().map(Server::Peer));
    let servers = options.common.choose(servers, |server| server.name().into())?;
    let mut costs = Vec::new();
    for agents in [1, options.team.agents] {
        for server in &servers {
            let team = Team { agents, ..options.team };
            costs.push((
                agents,
                server.name(),
                measure(server, &programs, team, options.common.dir()).await?,
            ));
        }
    }
    let rows = costs.iter().map(|(agents, name, cost)| {
        let each = |sum: usize| sum as f64 / cost.landed as f64;
        [
            agents.to_string(),
            name.to_string(),
            count(cost.landed as f64),
            count(cost.done.saturating_sub(cost.landed) as f64),
            format!("{:.2}", each(cost.calls as usize)),
            count(each(cost.text_bytes)),
            count(each(cost.result_bytes)),
            count(cost.tool_list_bytes as f64),
        ]
    });
    let header = [
        "agents",
        "server",
        "edits landed",
        "lost",
        "calls",
        "text bytes",
        "result bytes",
        "tool list",
    ];
    let markdown = format!("Calls and bytes are for each landed edit.\n\n{}", table(header, rows));
    options.common.publish("replies", &markdown, &costs)
}

async fn measure(server: &Server, programs: &Programs, team: Team, folder: &Path) -> Result<Cost> {
    let mut work = Work::create(folder, Shape::busy(team.agents.into(), 8 * KB))?;
    let connections = try_join_all(work.lanes.iter().map(|_| server.start(programs, work.root())));
    let connections = connections.await?;
    let agents = (work.lanes.iter_mut().zip(&connections).zip(0..))
        .map(|((lane, connection), number)| agent(server, connection, lane, number, team));
    let costs = try_join_all(agents).await?;

    let mut sum = Cost {
        tool_list_bytes: connections[0].list_tools().await?.to_string().len(),
        ..Cost::default()
    };
    try_join_all(connections.into_iter().map(Connection::close)).await?;
    for (cost, lane) in costs.iter().zip(&work.lanes) {
        sum.done += cost.done;
        sum.landed += lane.count_in(&std::fs::read(&lane.path)?).unwrap_or(0);
        sum.calls += cost.calls;
        sum.text_bytes += cost.text_bytes;
        sum.result_bytes += cost.result_bytes;
    }
    Ok(sum)
}

async fn agent(
    server: &Server,
    connection: &Connection,
    lane: &mut Lane,
    number: u64,
    team: Team,
) -> Result<Cost> {
    let (session, mut random) = (format!("agent-{number}"), fastrand::Rng::with_seed(number));
    let call = async |call| {
        let (tool, arguments) = server.spell(call, &session);
        connection.call::<Value>(tool, arguments).await
    };
    let mut cost = Cost::default();
    call(Call::Read(lane.path.clone())).await?;
    for _ in 0..team.edits {
        tokio::time::sleep(Duration::from_micros(random.u64(..=team.pause * 2000))).await;
        let reply = call(Call::next_edit(lane)).await?;
        cost.add(&reply);
        if reply["isError"] == true {
            let read = call(Call::Read(lane.path.clone())).await?;
            cost.add(&read);
            let text = read["content"][0]["text"].as_str().unwrap_or_default();
            lane.done = lane.count_in(text.as_bytes()).unwrap_or(lane.done);
        } else {
            lane.done += 1;
            cost.done += 1;
        }
    }
    Ok(cost)
}
