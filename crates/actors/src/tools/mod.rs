//! The operations as JSON tools for a model.
//!
//! Hand [`definitions`] to the model's API, and pass each tool call that comes back to [`call`].
//!
//! ```
//! use fileward::{Fileward, tools};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> fileward::Result<()> {
//! # let root = tempfile::tempdir()?;
//! let agent = Fileward::open(root.path())?.session("ann")?;
//! assert!(tools::definitions().iter().any(|tool| tool.name == "write"));
//!
//! let reply = tools::call(&agent, "write", json!({"path": "notes.txt", "content": "hi\n"})).await;
//! assert!(!reply.is_error);
//! assert!(reply.text.contains("+hi"));
//! assert_eq!(reply.json["path"], "notes.txt");
//! # Ok(())
//! # }
//! ```

mod arguments;
mod cap;
mod definition;
mod reply;
mod schema;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use arguments::{Call, parse_edit};
pub use definition::{Definition, NAMES, definitions};
pub use reply::{Reply, change_line, error_text};

use crate::{
    Error, Fileward, HistoryRequest, PatchRequest, ReadRequest, Result, UndoRequest, WriteRequest,
};
use arguments::{StatusRequest, parse, parse_patch};
use cap::{MAX_BYTES, MAX_LINES};

/// Runs the tool `name`. The `arguments` are a JSON object, or a string that holds one.
///
/// The call takes its place in the queue before this function returns, so calls apply in the order
/// they were made, whenever their futures are polled. It belongs to the session that its `session`
/// argument names, or else to that of `ward`. Every failure comes back as a [`Reply`] too.
pub fn call(
    ward: &Fileward,
    name: &str,
    arguments: Value,
) -> impl Future<Output = Reply> + Send + 'static + use<> {
    let started = start(ward, name, arguments);
    async move {
        let outcome = match started {
            Ok(pending) => pending.await,
            Err(error) => Err(error),
        };
        outcome.unwrap_or_else(Reply::from)
    }
}

fn start(
    ward: &Fileward,
    name: &str,
    arguments: Value,
) -> Result<BoxFuture<'static, Result<Reply>>> {
    Ok(match name {
        "read" => {
            let (ward, request) = open::<ReadRequest>(ward, arguments)?;
            // The cap goes into the request, so that the stamp covers only what the model is shown.
            let limit = request.limit.unwrap_or(u64::MAX).min(MAX_LINES as u64);
            let first_line = request.offset.unwrap_or(1).max(1);
            let pending = ward.read(request.limit(limit).max_bytes(MAX_BYTES));
            async move { Ok(reply::read(pending.await?, first_line)) }.boxed()
        }
        "edit" => {
            let (ward, request) = parse_edit(arguments)?.on(ward)?;
            answer(request.dry_run, ward.edit(request), reply::file)
        }
        "write" => {
            let (ward, request) = open::<WriteRequest>(ward, arguments)?;
            answer(request.dry_run, ward.write(request.checks_spelling(true)), reply::file)
        }
        "apply_patch" => {
            let (ward, request): (_, PatchRequest) = parse_patch(arguments)?.on(ward)?;
            answer(request.dry_run, ward.apply_patch(request), reply::files)
        }
        "undo" => {
            let (ward, request) = open::<UndoRequest>(ward, arguments)?;
            answer(request.dry_run, ward.undo(request), reply::files)
        }
        "status" => {
            let (ward, StatusRequest {}) = open(ward, arguments)?;
            ward.status().map(|outcome| outcome.map(reply::status)).boxed()
        }
        "history" => {
            let (ward, mut request) = open::<HistoryRequest>(ward, arguments)?;
            // One more than fits, so that the reply can tell that it is cut.
            request.limit = Some(request.limit.unwrap_or(usize::MAX).min(MAX_LINES + 1));
            ward.history(request).map(|outcome| outcome.map(reply::history)).boxed()
        }
        _ => {
            let known = NAMES.join(", ");
            return Err(Error::invalid(format!("There is no tool {name:?}. Use one of {known}.")));
        }
    })
}

fn open<R: DeserializeOwned>(ward: &Fileward, arguments: Value) -> Result<(Fileward, R)> {
    parse(arguments)?.on(ward)
}

fn answer<T: 'static>(
    dry_run: bool,
    pending: impl Future<Output = Result<T>> + Send + 'static,
    reply: fn(T, bool) -> Reply,
) -> BoxFuture<'static, Result<Reply>> {
    async move { Ok(reply(pending.await?, dry_run)) }.boxed()
}
