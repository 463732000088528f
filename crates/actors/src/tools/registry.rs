//! The one list of tools. The JSON tools and the MCP server are both made from it.

use std::sync::LazyLock;

use fileward_core::api::{
    ChangeRequest, EditRequest, Error, FilesResult, HistoryRequest, HistoryResult, PatchRequest,
    ReadRequest, ReadResult, Result, StatusResult, UndoRequest, WriteRequest, WriteResult,
};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value};

use super::arguments::{StatusRequest, parse, parse_edit, parse_patch};
use super::cap::MAX_LINES;
use super::reply::{MAX_DIFFS, Reply, Writer};
use super::{descriptions, schema};
use crate::handle::Fileward;
use crate::pending::Pending;

/// A tool call whose arguments have been parsed.
pub(super) enum Started {
    /// A call that changes no file. It has been queued already.
    Answer(BoxFuture<'static, Reply>),
    /// A change that has not been queued yet, so that it can be either made or proposed.
    Change { ward: Fileward, request: ChangeRequest, is_of_one_file: bool },
}

struct Tool {
    name: &'static str,
    description: &'static str,
    read_only: bool,
    schemas: fn() -> [Map<String, Value>; 2],
    start: fn(&Fileward, Value) -> Result<Started>,
}

const TOOLS: [Tool; 7] = [
    Tool {
        name: "read",
        description: descriptions::READ,
        read_only: true,
        schemas: schema::pair::<ReadRequest, ReadResult>,
        start: |ward, arguments| {
            let (ward, request) = parse::<ReadRequest>(arguments)?.on(ward)?;
            let [line, column] = [request.offset, request.column].map(|it| it.unwrap_or(1).max(1));
            let page = ward.read(Writer::to(&ward).capped(request));
            answer(&ward, page, move |writer, result| writer.read(result, line, column))
        },
    },
    Tool {
        name: "edit",
        description: descriptions::EDIT,
        read_only: false,
        schemas: schema::pair::<EditRequest, WriteResult>,
        start: |ward, arguments| {
            let (ward, request) = parse_edit(arguments)?.on(ward)?;
            Ok(Started::Change { ward, request: request.into(), is_of_one_file: true })
        },
    },
    Tool {
        name: "write",
        description: descriptions::WRITE,
        read_only: false,
        schemas: schema::pair::<WriteRequest, WriteResult>,
        start: |ward, arguments| {
            let (ward, request) = parse::<WriteRequest>(arguments)?.on(ward)?;
            Ok(Started::Change {
                ward,
                request: request.checks_spelling(true).into(),
                is_of_one_file: true,
            })
        },
    },
    Tool {
        name: "apply_patch",
        description: descriptions::APPLY_PATCH,
        read_only: false,
        schemas: schema::pair::<PatchRequest, FilesResult>,
        start: |ward, arguments| {
            let (ward, request) = parse_patch(arguments)?.on(ward)?;
            Ok(Started::Change { ward, request: request.into(), is_of_one_file: false })
        },
    },
    Tool {
        name: "status",
        description: descriptions::STATUS,
        read_only: true,
        schemas: schema::pair::<StatusRequest, StatusResult>,
        start: |ward, arguments| {
            let (ward, StatusRequest {}) = parse(arguments)?.on(ward)?;
            answer(&ward, ward.status(), Writer::status)
        },
    },
    Tool {
        name: "history",
        description: descriptions::HISTORY,
        read_only: true,
        schemas: schema::pair::<HistoryRequest, HistoryResult>,
        start: |ward, arguments| {
            let (ward, mut request) = parse::<HistoryRequest>(arguments)?.on(ward)?;
            // Ask for one entry more than fits, so that the reply can say whether the list was cut.
            let most = if request.diffs { MAX_DIFFS } else { MAX_LINES };
            request.limit = Some(request.limit.unwrap_or(usize::MAX).min(most + 1));
            answer(&ward, ward.history(request), Writer::history)
        },
    },
    Tool {
        name: "undo",
        description: descriptions::UNDO,
        read_only: false,
        schemas: schema::of_undo,
        start: |ward, arguments| {
            let (ward, request) = parse::<UndoRequest>(arguments)?.on(ward)?;
            Ok(Started::Change { ward, request: request.into(), is_of_one_file: false })
        },
    },
];

/// The names of the tools, in the order of [`definitions`].
pub const NAMES: [&str; TOOLS.len()] = {
    let (mut names, mut index) = ([""; TOOLS.len()], 0);
    while index < names.len() {
        names[index] = TOOLS[index].name;
        index += 1;
    }
    names
};

/// A tool, as a model's API wants it described.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Definition {
    /// The name that [`call`](super::call) takes.
    pub name: &'static str,
    /// What the tool does and how to use it, written for a model.
    pub description: &'static str,
    /// The JSON Schema of the tool's arguments. It has no unions, references or formats, which some
    /// clients refuse.
    pub input_schema: Map<String, Value>,
    /// The JSON Schema of [`Reply::json`](super::Reply::json), for results and errors alike.
    pub output_schema: Map<String, Value>,
    /// Whether the tool never changes a file.
    pub read_only: bool,
    /// Whether the tool may replace or remove a file's content.
    pub destructive: bool,
}

/// Describes all tools, each with a `session` argument in which the model gives its name. The
/// schemas are built on the first call.
pub fn definitions() -> &'static [Definition] {
    static ALL: LazyLock<[Definition; TOOLS.len()]> = LazyLock::new(|| {
        TOOLS.map(|Tool { name, description, read_only, schemas, .. }| {
            let [input_schema, output_schema] = schemas();
            Definition {
                name,
                description,
                input_schema,
                output_schema,
                read_only,
                destructive: !read_only,
            }
        })
    });
    &*ALL
}

/// Describes the tools for the model that will use `ward`. If the handle belongs to one session,
/// the tools have no `session` argument. Otherwise this is the same as [`definitions`].
pub fn definitions_for(ward: &Fileward) -> &'static [Definition] {
    static OF_AGENT: LazyLock<Vec<Definition>> = LazyLock::new(|| {
        let mut tools = definitions().to_vec();
        tools.iter_mut().for_each(|tool| schema::remove_session(&mut tool.input_schema));
        tools
    });
    if ward.agent_name().is_some() { &OF_AGENT } else { definitions() }
}

/// Runs the tool `name`. The `arguments` are a JSON object, or a string that holds one.
///
/// The call is queued before this function returns. Awaiting only fetches the reply, so calls run
/// in the order you made them. Every failure comes back as a [`Reply`] too.
///
/// The call belongs to the session that its `session` argument names. A handle from
/// [`Fileward::session`] refuses any name other than its own.
pub fn call(
    ward: &Fileward,
    name: &str,
    arguments: Value,
) -> impl Future<Output = Reply> + Send + 'static + use<> {
    match start(ward, name, arguments) {
        Ok(Started::Answer(reply)) => reply,
        Ok(Started::Change { ward, request, is_of_one_file }) => {
            let (name, dry_run) = (
                NAMES.into_iter().find(|it| *it == name).unwrap_or_default(),
                request.is_dry_run(),
            );
            let (writer, changed) =
                (Writer::to(&ward), ward.for_reply().change(name, request, |result| result));
            changed.map(move |outcome| writer.change(outcome, is_of_one_file, dry_run)).boxed()
        }
        Err(error) => std::future::ready(Writer::to(ward).error(error)).boxed(),
    }
}

pub(super) fn start(ward: &Fileward, name: &str, arguments: Value) -> Result<Started> {
    let unknown =
        || Error::invalid(format!("There is no tool {name:?}. Use one of {}.", NAMES.join(", ")));
    (TOOLS.iter().find(|tool| tool.name == name).ok_or_else(unknown)?.start)(ward, arguments)
}

fn answer<T: Send + 'static>(
    ward: &Fileward,
    pending: Pending<T>,
    reply: impl FnOnce(Writer, T) -> Reply + Send + 'static,
) -> Result<Started> {
    let writer = Writer::to(ward);
    let reply = pending.map(move |outcome| match outcome {
        Ok(result) => reply(writer, result),
        Err(error) => writer.error(error),
    });
    Ok(Started::Answer(reply.boxed()))
}
