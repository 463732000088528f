//! The commands that tell whose work is in the tree: `diff`, `commit`, `blame`, and `status` with
//! no session.

use anstyle::{AnsiColor, Style};
use fileward::{BlameResult, CommitRequest, CommitResult, DiffRequest, Fileward, Overview, Result};

use crate::args::Authorship;
use crate::operations::run_change;
use crate::output::Output;
use crate::styles::{self, DIM, ago};

pub async fn run(command: Authorship, ward: &Fileward, output: Output) -> Result<()> {
    match command {
        Authorship::Diff { paths } => {
            let result =
                ward.diff(paths.iter().fold(DiffRequest::new(), DiffRequest::path)).await?;
            output.result(&result, |result| {
                result.files.iter().try_for_each(|file| output.diff(&file.diff))?;
                result.notices.iter().for_each(|notice| output.note(notice));
                result
                    .files
                    .is_empty()
                    .then(|| output.hint("This session has no uncommitted work."));
                Ok(())
            })
        }
        Authorship::Commit { message, paths } => {
            let request =
                paths.iter().fold(CommitRequest::new(message.join("\n\n")), CommitRequest::path);
            run_change(ward, output, false, || ward.commit(request), show_commit).await
        }
        Authorship::Blame { path } => {
            output.result(&ward.blame(path).await?, |it| show_blame(it, output))
        }
    }
}

fn show_commit(_: bool, result: &CommitResult, output: Output) -> Result<()> {
    output.result(result, |result| {
        result.notices.iter().for_each(|notice| output.note(notice));
        let paths: Vec<_> = result.files.iter().map(|file| &*file.path).collect();
        output.columns(&[(&result.commit, styles::ID), (&paths.join(", "), Style::new())])
    })
}

fn show_blame(result: &BlameResult, output: Output) -> Result<()> {
    let width = |text: Option<&str>| text.map_or(1, |it| it.chars().count());
    let names = result.lines.iter().map(|line| width(line.by.as_deref())).max().unwrap_or(0);
    let (numbers, mut above) = (result.lines.len().to_string().len(), None);
    for line in &result.lines {
        let (by, change) =
            (line.by.as_deref().unwrap_or("-"), line.change.map(|id| id.to_string()));
        if !output.is_terminal() {
            output.text(&format!(
                "{}\t{by}\t{}\t{}\n",
                line.line,
                change.as_deref().unwrap_or("-"),
                line.text
            ))?;
            continue;
        }
        // Only the first of several consecutive lines from one change shows its id and age.
        let is_first = above.replace(line.change) != Some(line.change);
        let (change, time) =
            change.zip(line.time.as_deref().map(ago)).filter(|_| is_first).unwrap_or_default();
        output.columns(&[
            (&format!("{change:16}"), styles::ID),
            (&format!("{time:>10}"), DIM),
            (&format!("{by:names$}"), styles::of_session(line.by.as_deref())),
            (&format!("{:>numbers$}", line.line), DIM),
            (&line.text, Style::new()),
        ])?;
    }
    Ok(())
}

pub fn show_overview(overview: &Overview, output: Output) -> Result<()> {
    if overview.sessions.is_empty() && overview.unattributed.is_empty() {
        output.hint("Nobody has uncommitted work.");
    }
    if !output.is_terminal() {
        let owned = overview
            .sessions
            .iter()
            .flat_map(|work| work.files.iter().map(|it| (&*it.path, &*work.session)));
        let mut all = owned.chain(overview.unattributed.iter().map(|path| (&**path, "-")));
        return all.try_for_each(|(path, by)| output.text(&format!("{path}\t{by}\n")));
    }
    for work in &overview.sessions {
        let note = work.note.as_ref().map_or(String::new(), |note| format!("\"{note}\""));
        output.columns(&[
            (&work.session, styles::of_session(Some(&work.session)).bold()),
            (&ago(&work.time), DIM),
            (&note, Style::new()),
        ])?;
        for file in &work.files {
            let mut others = overview.sessions.iter().filter(|it| it.session != work.session);
            let sharing: Vec<_> = others
                .by_ref()
                .filter(|it| it.files.binary_search_by(|it| it.path.cmp(&file.path)).is_ok())
                .map(|it| &*it.session)
                .collect();
            let shared = if sharing.is_empty() {
                String::new()
            } else {
                format!("with {}", sharing.join(", "))
            };
            output.columns(&[
                (&format!("{:>7}", format!("+{}", file.added)), AnsiColor::Green.on_default()),
                (&format!("{:<5}", format!("-{}", file.removed)), AnsiColor::Red.on_default()),
                (&file.path, Style::new()),
                (&shared, DIM),
            ])?;
        }
    }
    if !overview.unattributed.is_empty() {
        output.line("no session", Style::new().bold())?;
    }
    overview
        .unattributed
        .iter()
        .try_for_each(|path| output.line(&format!("{:16}{path}", ""), Style::new()))
}
