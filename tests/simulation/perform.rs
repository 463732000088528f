//! Makes a scenario's calls on the real fileward.

use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};

use fileward::messages::{ApplyPatch, Commit, Fork, Propose, Read, Status, Transact, Undo};
use fileward::{
    ChangeRequest, EditRequest, Error, FilesResult, Fileward, PatchRequest, Proposal, ProposedFile,
    ReadRequest, ReadResult, Result, StatusResult, Transaction, UndoRequest, WriteRequest,
};
use futures_util::future::{BoxFuture, Shared, join_all};
use futures_util::{FutureExt, TryFutureExt};

use crate::call::{Deed, Ending, Inner, Outside, Part, Request, Section, Turn, Who};
use crate::client::Client;
use crate::text::{Line, render, render_marked};
use crate::tree::Tree;

#[derive(Clone, Debug)]
pub enum Reply {
    Read(ReadResult),
    Files(FilesResult),
    Status(StatusResult),
    Proposed(Proposed),
    /// The name of the new handle's session.
    Forked(Option<String>),
    /// How the turn ended, and the answers to the calls from inside it.
    Turn(Result<()>, Vec<Result<Reply>>),
}

/// What a proposal shows, and the proposal itself until it is taken out.
#[derive(Clone, Debug)]
pub struct Proposed {
    pub files: Vec<ProposedFile>,
    pub diff: String,
    pub proposal: Arc<Mutex<Option<Proposal>>>,
}

pub type Answer = BoxFuture<'static, Result<Reply>>;

pub fn call(client: &Client, request: &Request) -> Answer {
    let read = |request| client.send(Read(request)).map_ok(Reply::Read).boxed();
    match request {
        Request::Read(path) => read(ReadRequest::new(path.to_string())),
        Request::ReadPage { path, offset, limit } => {
            read(ReadRequest::new(path.to_string()).offset(*offset as u64).limit(*limit as u64))
        }
        Request::Status => client.send(Status).map_ok(Reply::Status).boxed(),
        Request::Change { .. } | Request::Undo { .. } => {
            let answer = match change_request(request) {
                ChangeRequest::Patch(patch) => client.send(ApplyPatch(patch)),
                ChangeRequest::Transaction(steps) => client.send(Transact(steps)),
                ChangeRequest::Undo(undo) => client.send(Undo(undo)),
            };
            answer.map_ok(Reply::Files).boxed()
        }
    }
}

pub fn propose(client: &Client, request: &Request) -> Answer {
    let reply = |proposal: Proposal| {
        let (files, diff) = (proposal.files().to_vec(), proposal.diff());
        Reply::Proposed(Proposed { files, diff, proposal: Arc::new(Some(proposal).into()) })
    };
    client.send(Propose(change_request(request))).map_ok(reply).boxed()
}

pub fn commit(client: &Client, proposal: Proposal) -> Answer {
    client.send(Commit(proposal)).map_ok(Reply::Files).boxed()
}

pub fn fork(client: &Client, child: Who) -> Answer {
    let forked = client.send(Fork(child.label().expect("a named child").into()));
    forked.map_ok(|ward| Reply::Forked(ward.session_name().map(String::from))).boxed()
}

fn change_request(request: &Request) -> ChangeRequest {
    match request {
        Request::Change { parts, dry_run } => change(parts, *dry_run),
        Request::Undo { change, dry_run } => {
            let request = change.iter().copied().fold(UndoRequest::new(), UndoRequest::change);
            request.dry_run(*dry_run).into()
        }
        _ => unreachable!("{request:?} changes nothing"),
    }
}

fn change(parts: &[Part], dry_run: bool) -> ChangeRequest {
    let sections: Vec<_> = parts.iter().filter_map(section).collect();
    let (in_patch, others) = parts.split_at(sections.len());
    let mut patch =
        PatchRequest::new(format!("*** Begin Patch\n{}*** End Patch", sections.concat()));
    for part in in_patch {
        let Some(version) = &part.version else { continue };
        let path = if version.is_under_destination { part.destination() } else { part.path };
        patch.versions.insert(path.to_string(), version.token.clone());
    }
    let start = match (in_patch, others) {
        (_, []) => return patch.dry_run(dry_run).into(),
        ([], _) => Transaction::new(),
        _ => patch.try_into().unwrap(),
    };
    others.iter().fold(start, add_step).dry_run(dry_run).into()
}

fn section(Part { path, deed, .. }: &Part) -> Option<String> {
    let Deed::Section(section) = deed else { return None };
    Some(match section {
        Section::Add(text) => format!("*** Add File: {path}\n{}", render_marked("+", text)),
        Section::Delete => format!("*** Delete File: {path}\n"),
        Section::Update { hunk, to } => {
            let mut text = format!("*** Update File: {path}\n");
            text.extend(to.map(|to| format!("*** Move to: {to}\n")));
            if let Some(hunk) = hunk {
                text.extend([render_marked("-", &[hunk.old]), render_marked("+", &hunk.new)]);
            }
            text
        }
    })
}

fn add_step(transaction: Transaction, part: &Part) -> Transaction {
    let (path, version) = (part.path.to_string(), part.version.clone().map(|it| it.token));
    let mut edit = EditRequest::new(&path);
    edit.version = version.clone();
    let transaction = match (&part.deed, &version) {
        (Deed::Append(_) | Deed::Update(_), Some(version)) => transaction.version(&path, version),
        _ => transaction,
    };
    match part.deed.clone() {
        Deed::Edit(splices) => transaction.edit(
            splices.iter().fold(edit, |edit, it| edit.replace(render(&[it.old]), render(&it.new))),
        ),
        Deed::Fill(text) => transaction.edit(edit.replace("", render(&text))),
        Deed::Write(text) => {
            let mut write = WriteRequest::new(path, render(&text));
            write.version = version;
            transaction.write(write)
        }
        Deed::Append(line) => transaction.append(path, render(&[line])),
        Deed::Update(line) => transaction.update(path, move |old| Ok(prepended(line, old))),
        Deed::Panic => transaction.update(path, |_| panic_quietly()),
        Deed::Section(_) => unreachable!("sections come first"),
    }
}

fn prepended(line: Line, old: Option<&[u8]>) -> Vec<u8> {
    [render(&[line]).as_bytes(), old.unwrap_or_default()].concat()
}

fn panic_quietly<T>() -> T {
    resume_unwind(Box::new("simulated panic"))
}

/// An update that makes the outside change itself, once it has been given the old bytes.
pub fn update_overtaken(ward: &Fileward, tree: &Tree, outside: &Outside, line: Line) -> Answer {
    let (tree, mut intruder) = (tree.clone(), Some(outside.clone()));
    let update = move |old: Option<&[u8]>| {
        if let Some(Outside { file, text, .. }) = intruder.take() {
            tree.write(file, text.as_ref());
        }
        Ok(prepended(line, old))
    };
    let mut steps = Transaction::new().update(outside.file, update);
    if let Some((file, line)) = outside.beside {
        steps = steps.append(file, render(&[line]));
    }
    ward.transact(steps).map_ok(Reply::Files).boxed()
}

/// The holder waits for its calls only before its own I/O, so the turn ends with some in flight.
pub fn turn(client: &Client, tree: &Tree, Turn { paths, inner, ending }: Turn) -> Answer {
    let calls = Arc::new(Mutex::new(Vec::<Shared<Answer>>::new()));
    let made_so_far = {
        let calls = calls.clone();
        move || join_all(calls.lock().unwrap().clone())
    };
    let (tree, earlier) = (tree.clone(), made_so_far.clone());
    let (ward, by_message) = (client.handle(), client.is_by_message());
    let ended = ward.with_lock(paths.iter().map(ToString::to_string), move |turn| async move {
        let client = Client::new(turn.ward().clone(), by_message);
        for inner in inner {
            if !matches!(inner, Inner::Call(_)) {
                earlier().await;
            }
            match inner {
                Inner::Call(request) => {
                    calls.lock().unwrap().push(call(&client, &request).shared());
                }
                Inner::Append(file, line) => tree.append(file, line),
                Inner::Remove(file) => tree.write(file, None),
            }
        }
        match ending {
            Ending::Return => Ok(()),
            Ending::Fail => Err(Error::invalid("The holder gives up.")),
            Ending::Panic => panic_quietly(),
        }
    });
    async move { Ok(Reply::Turn(ended.await, made_so_far().await)) }.boxed()
}
