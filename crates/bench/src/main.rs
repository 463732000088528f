//! The command line of the benchmarks.

use clap::{Parser, Subcommand};
use fileward_bench::programs::Programs;
use fileward_bench::{agents, compare, hooks, memory, names, replies, rest, tree, window};

/// Measures fileward, alone and beside its peers. Run it with `cargo run --release`
#[derive(Parser)]
#[command(name = "fileward-bench")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    programs: Programs,
}

#[derive(Subcommand)]
enum Command {
    /// Install the peers at their pinned versions, outside the repository
    Install,
    /// Run fileward, its peers and the floors on the same edits
    Compare(compare::Options),
    /// Measure peak memory: after many files, idle, in a long session, and on a large file
    Memory(memory::Options),
    /// Time every other operation, and a quiet file beside a busy and a huge one
    Rest(rest::Options),
    /// Count what refusals cost agents that share one file
    Agents(agents::Options),
    /// Count the calls and the bytes of reply that an edit takes over MCP, beside the peers
    Replies(replies::Options),
    /// Count the notices about names on the histories of git repositories
    Names(names::Options),
    /// Time diff, commit, blame, run and the git guard in a large repository, beside git
    Tree(tree::Options),
    /// Time the hooks of a read and of an edit, beside hooks that do nothing
    Hooks(hooks::Options),
    /// Measure how long before a rename a write that takes no lock is lost
    Window(window::Options),
}

// One thread makes the calls, as in pi's event loop, and leaves the other cores to what is measured.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Cli { command, programs } = Cli::parse();
    fileward_bench::programs::allow_many_open_files();
    match command {
        Command::Install => programs.install().await,
        Command::Compare(options) => compare::run(options, programs).await,
        Command::Memory(options) => memory::run(options, programs).await,
        Command::Rest(options) => rest::run(options, programs).await,
        Command::Agents(options) => agents::run(options).await,
        Command::Replies(options) => replies::run(options, programs).await,
        Command::Names(options) => names::run(options).await,
        Command::Tree(options) => tree::run(options, programs).await,
        Command::Hooks(options) => hooks::run(options, programs).await,
        Command::Window(options) => window::run(options).await,
    }
}
