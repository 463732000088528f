//! One timed call of an operation, with what must happen before and after it.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fileward::{EditRequest, Error};

use super::cases::{Operation, Query, Tier};
use crate::client::{Call, Client, SESSION};
use crate::work::{Lane, Work};

/// The session whose changes the measured one has to merge with, or is told about.
pub const OTHER: &str = "other";
/// The session and the file of the oldest change in a long history.
pub const OLDEST: &str = "oldest";
/// The size of a line of source code, roughly.
const LINE_BYTES: usize = 42;

/// Prepares one call, makes it, and returns the time of the call alone.
pub async fn step(operation: Operation, client: &Client, work: &mut Work) -> Result<Duration> {
    let call = prepare(operation, client, work).await?;
    let start = Instant::now();
    let outcome = client.call(SESSION, call).await;
    let time = start.elapsed();
    let notices = match (operation, outcome) {
        (Operation::NoMatch, Err(error))
            if matches!(error.downcast_ref(), Some(Error::NoMatch(_))) =>
        {
            return Ok(time);
        }
        (Operation::NoMatch, Ok(_)) => bail!("text that is not in the file was matched"),
        (_, outcome) => outcome?,
    };
    // These operations each leave a notice. Without it, something cheaper was timed.
    let expected = match operation {
        Operation::Edit(tier) if tier != Tier::Exact => Some(""),
        Operation::Merge | Operation::MergeMoved | Operation::News => Some(OTHER),
        Operation::Names => Some("`task_1`"),
        _ => None,
    };
    let is_told = expected.is_none_or(|word| notices.iter().any(|it| it.contains(word)));
    ensure!(is_told, "no notice says that {operation:?} took place: {notices:?}");
    match operation {
        Operation::MergeMoved => swap_functions(client, work).await?,
        Operation::Names => {
            client.call(SESSION, Call::Undo).await?;
            client.call(OTHER, Call::Undo).await?;
        }
        _ => {}
    }
    Ok(time)
}

/// Returns the next call. The lanes count it as done already, so that the check of the files
/// afterwards expects its changes.
async fn prepare(operation: Operation, client: &Client, work: &mut Work) -> Result<Call> {
    let (path, bytes) = (work.lanes[0].path.clone(), work.shape.bytes);
    Ok(match operation {
        Operation::Read => Call::Read(path),
        Operation::Page => Call::Page { path, offset: (bytes / LINE_BYTES / 2) as u64, limit: 100 },
        Operation::Write => {
            work.lanes[0].done += 1;
            Call::Write { path, content: work.text(&work.lanes) }
        }
        Operation::Edit(tier) => next_edit(&mut work.lanes[0], tier),
        Operation::NoMatch => {
            let (old, new) = work.lanes[0].next_lines();
            Call::Edit { path, old: old.replace("let", "let mut"), new }
        }
        Operation::ManyEdits => {
            let edits = work.lanes.iter().map(Lane::next_edit);
            let request =
                edits.fold(EditRequest::new(path), |all, (old, new)| all.replace(old, new));
            work.lanes.iter_mut().for_each(|lane| lane.done += 1);
            Call::Edits(request)
        }
        Operation::Patch => next_patch(&mut work.lanes),
        Operation::UnifiedDiff => next_unified_diff(work)?,
        Operation::MergeMoved => {
            client.call(SESSION, Call::Read(path)).await?;
            swap_functions(client, work).await?;
            next_edit(&mut work.lanes[0], Tier::Exact)
        }
        Operation::News => {
            client.call(OTHER, next_patch(&mut work.lanes[1..])).await?;
            next_edit(&mut work.lanes[0], Tier::Exact)
        }
        Operation::Names => {
            client.call(SESSION, Call::Read(path.clone())).await?;
            let rename = EditRequest::new(&path).replace("fn task_1()", "fn renamed()");
            client.call(OTHER, Call::Edits(rename)).await?;
            Call::Edit {
                path,
                old: "fn task_0() {".into(),
                new: "fn task_0() {\n    task_1();".into(),
            }
        }
        Operation::UndoTask => {
            let note = format!("task {}", fastrand::u64(..));
            for lane in &work.lanes {
                let (old, new) = lane.next_edit();
                let request = EditRequest::new(&lane.path).replace(old, new).note(&note);
                client.call(SESSION, Call::Edits(request)).await?;
            }
            Call::UndoTask(note)
        }
        Operation::Policy(_) => next_edit(&mut work.lanes[0], Tier::Exact),
        Operation::Merge => {
            client.advance(OTHER, &mut work.lanes[1]).await?;
            next_edit(&mut work.lanes[0], Tier::Exact)
        }
        Operation::Undo => {
            client.call(SESSION, Call::next_edit(&work.lanes[0])).await?;
            Call::Undo
        }
        Operation::Status => Call::Status,
        Operation::History(query) => Call::History {
            path: (query == Query::OldestPath).then(|| work.root().join(OLDEST)),
            by: (query == Query::OldestSession).then(|| OLDEST.into()),
        },
        Operation::Lock => Call::Lock(work.paths().map(Into::into).collect()),
        Operation::Processes | Operation::Quiet | Operation::Proposal | Operation::Event => {
            bail!("{operation:?} is more than one call")
        }
    })
}

fn next_edit(lane: &mut Lane, tier: Tier) -> Call {
    let (old, new) = lane.next_lines();
    lane.done += 1;
    let with_tab = |line: String| format!("\t{}\n", line.trim_start());
    let (old, new) = match tier {
        Tier::Exact => (old, new),
        Tier::TrailingSpace => (old + "  \n", new + "\n"),
        Tier::Typography => (old.replacen('"', "“", 1).replace('"', "”"), new),
        Tier::Indentation => (with_tab(old), with_tab(new)),
    };
    Call::Edit { path: lane.path.clone(), old, new }
}

fn next_patch_section(lane: &mut Lane) -> String {
    let (old, new) = lane.next_lines();
    lane.done += 1;
    format!("*** Update File: {}\n@@\n-{old}\n+{new}\n", lane.path.display())
}

/// A `*** Begin Patch` patch with the next edit of each lane.
fn next_patch(lanes: &mut [Lane]) -> Call {
    let sections: String = lanes.iter_mut().map(next_patch_section).collect();
    Call::Patch(format!("*** Begin Patch\n{sections}*** End Patch\n"))
}

/// A unified diff with the next edit of each lane, and with line numbers and context as git has them.
fn next_unified_diff(work: &mut Work) -> Result<Call> {
    let mut diff = String::new();
    for lanes in work.lanes.chunks(work.shape.lanes_per_file) {
        let (path, text) = (lanes[0].path.display(), work.text(lanes));
        let (lines, mut at) = (Vec::from_iter(text.lines()), 0);
        writeln!(diff, "--- {path}\n+++ {path}")?;
        for (old, new) in lanes.iter().map(Lane::next_lines) {
            at += lines[at..].iter().position(|line| *line == old).context("no such line")?;
            let context =
                |lines: &[&str]| String::from_iter(lines.iter().map(|it| format!(" {it}\n")));
            let (above, below) = (context(&lines[at - 3..at]), context(&lines[at + 1..at + 4]));
            write!(diff, "@@ -{0},7 +{0},7 @@\n{above}-{old}\n+{new}\n{below}", at - 2)?;
        }
    }
    work.lanes.iter_mut().for_each(|lane| lane.done += 1);
    Ok(Call::Patch(diff))
}

/// Has the other session swap the two functions of the file. A second call swaps them back.
async fn swap_functions(client: &Client, work: &Work) -> Result<()> {
    let [first, second] = [0, 1].map(|index| work.lanes[index].function(index));
    let swap = EditRequest::new(&work.lanes[0].path).against(fileward::Against::Original);
    client.call(OTHER, Call::Read(work.lanes[0].path.clone())).await?;
    client
        .call(OTHER, Call::Edits(swap.replace(&first, &second).replace(second, first)))
        .await
        .map(drop)
}
