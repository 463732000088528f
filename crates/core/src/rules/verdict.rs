//! Applies the decision of an embedder's hook or transform to a change.

use std::sync::Arc;

use crate::api::{Detail, Error, ProposedFile, Result, Verdict};
use crate::text::{self, Encoding, Options};

/// Gives the file the text that `verdict` asks for, or refuses the call.
pub fn follow_verdict(file: &mut ProposedFile, verdict: Verdict, max_len: usize) -> Result<()> {
    let rewritten = match (verdict, &file.new) {
        (Verdict::Accept, _) => Ok(None),
        (Verdict::Refuse(reason), _) => Err(reason),
        (Verdict::Rewrite(text), Some(bytes)) => {
            rewrite(bytes, (file.encoding, max_len), |_| Ok(text))
        }
        (Verdict::Rewrite(_), None) => Err("a hook gave text for a link or a removed file".into()),
    };
    file.new = rewritten.map_err(|reason| rejected(&file.path, &reason))?.or(file.new.take());
    Ok(())
}

/// Runs `change` on the decoded text of `bytes`, and encodes the outcome with the same encoding and
/// line endings. Returns `None` if the text stayed the same.
pub(crate) fn rewrite(
    bytes: &[u8],
    (encoding, max_len): (Option<Encoding>, usize),
    change: impl FnOnce(&str) -> Result<String, String>,
) -> Result<Option<Arc<Vec<u8>>>, String> {
    let text = text::decode(bytes, encoding).map_err(|refusal| refusal.to_string())?;
    let changed = change(&text)?;
    if changed == text {
        return Ok(None);
    }
    let edited = text::write(bytes, &changed, Options { encoding, verbatim: false, max_len });
    edited.map(|edited| Some(edited.bytes.into())).map_err(|refusal| refusal.to_string())
}

pub(crate) fn rejected(shown: &str, reason: &str) -> Error {
    let reason = reason.trim_end().trim_end_matches('.');
    let mut detail = Detail::about(shown, format!("The change to {shown} was rejected: {reason}."));
    detail.advise("Nothing was changed.");
    Error::Rejected(detail)
}
