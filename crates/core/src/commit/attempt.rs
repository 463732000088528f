//! What a batch carries from one try at its files to the next.

use super::token::LockToken;
use super::waiters::Waiter;

#[derive(Default)]
pub(crate) struct Attempt {
    /// The locks that the batch's calls were made in, without those that have ended.
    pub token: Option<LockToken>,
    /// The id of a lease that the first call's session has, and which does not block that call.
    pub lease: Option<u64>,
    pub waiter: Waiter,
    /// What any recovery during the attempt did, to be passed on to the caller.
    pub notices: Vec<String>,
}

impl Attempt {
    /// How many nested locks the calls are inside.
    pub fn depth(&self) -> usize {
        self.token.as_ref().map_or(0, LockToken::depth)
    }

    pub fn is_under_lock(&self) -> bool {
        self.token.is_some()
    }
}
