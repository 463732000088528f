//! The operations as JSON tools for a model.
//!
//! Hand [`definitions_for`] to the model's API, and pass each tool call that comes back to [`call`].
//!
//! ```
//! use fileward::{Fileward, tools};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> fileward::Result<()> {
//! # let root = tempfile::tempdir()?;
//! let agent = Fileward::open(root.path())?.session("ann")?;
//! assert!(tools::definitions_for(&agent).iter().any(|tool| tool.name == "write"));
//!
//! let reply = tools::call(&agent, "write", json!({"path": "notes.txt", "content": "hi\n"})).await;
//! assert!(!reply.is_error);
//! assert!(reply.text.contains("notes.txt: added"));
//! assert_eq!(reply.json["path"], "notes.txt");
//! # Ok(())
//! # }
//! ```

mod arguments;
mod cap;
mod descriptions;
mod diff;
mod json;
mod proposal;
mod refusal;
mod registry;
mod reply;
mod schema;

pub use arguments::{Call, parse_edit};
pub use json::parse_json;
pub use proposal::{Proposed, commit, propose};
pub use registry::{Definition, NAMES, call, definitions, definitions_for};
pub use reply::Reply;
