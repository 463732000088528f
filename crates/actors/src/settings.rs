//! What a handle adds to each of its calls: a policy, hooks, a note, a way to stop it.

use std::sync::Arc;
use std::time::Duration;

use fileward_core::Terms;
use fileward_core::api::{ProposedFile, Verdict};
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

type Hook = Arc<dyn Fn(ProposedFile) -> BoxFuture<'static, Verdict> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub terms: Arc<Terms>,
    pub hooks: Vec<Hook>,
    pub cancellations: Vec<CancellationToken>,
    pub timeout: Option<Duration>,
    /// A lower cap on the replies of the JSON tools than the instance has.
    pub reply_bytes: Option<usize>,
    /// Set if these settings are for one call only. Handles that the call returns get these
    /// instead.
    pub lasting: Option<Arc<Settings>>,
}
