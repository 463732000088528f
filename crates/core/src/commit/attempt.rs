//! What a batch carries from one try at its files to the next.

use super::token::LockToken;
use super::waiters::Waiter;

#[derive(Default)]
pub(crate) struct Attempt {
    /// The locks that its calls were made in, as far as those still last.
    pub token: Option<LockToken>,
    /// The lease of its first call's session, which that call may pass.
    pub lease: Option<u64>,
    pub waiter: Waiter,
    /// What a recovery on the way did, for the caller to pass on.
    pub notices: Vec<String>,
}

impl Attempt {
    /// How many locks it is inside of.
    pub fn depth(&self) -> usize {
        self.token.as_ref().map_or(0, LockToken::depth)
    }

    pub fn is_under_lock(&self) -> bool {
        self.token.is_some()
    }
}
