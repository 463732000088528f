//! `blame`: which recorded change wrote each line of a file.

use std::path::Path;

use super::lineage;
use super::survey::history;
use super::trace::{State, Trace};
use crate::api::{BlameResult, BlamedLine, Result};
use crate::engine::Engine;
use crate::fs::Intent;
use crate::ops::call_path::CallPath;
use crate::ops::history::rfc3339;
use crate::rules::apply::refused;
use crate::store::Credit;
use crate::terms::Terms;
use crate::text::{PageRequest, Pager};

/// Lists each line of the file with its first author, who stays the same through undos and moves.
pub fn blame(engine: &Engine, terms: &Terms, path: &Path) -> Result<BlameResult> {
    let (store, CallPath { key, .. }) =
        (history(engine)?, CallPath::resolve(engine, path.into(), Intent::Read)?);
    terms.permissions.check(&engine.disk.roots, Some(path), &key, Intent::Read)?;
    let (stored, shown) = (engine.stored_path(&key), engine.disk.roots.shown(&key));
    let lineage = lineage::at(store, &stored, usize::MAX)?;
    let (now, _) = State::on_disk(engine, &lineage)?.ok_or_else(|| engine.disk.not_found(&key))?;

    let mut pager = Pager::new(PageRequest {
        offset: 1,
        column: 1,
        limit: None,
        max_bytes: None,
        encoding: None,
    });
    pager.feed(&now.content.bytes);
    let page =
        pager.finish().map_err(|it| refused("read", &shown, it, engine.limits().file_bytes))?;
    let mut trace = Trace::new(Some(now));
    trace.extend(engine, &lineage, usize::MAX, None)?;
    let steps = trace.weave((trace.start(), 0), Trace::author).blame();
    let lines =
        page.content.split_terminator('\n').zip(steps).zip(1..).map(|((text, step), line)| {
            let row = trace.row(step).filter(|row| row.credit == Credit::Own);
            let by = row.and_then(|row| row.by.as_deref()).map(String::from);
            BlamedLine {
                line,
                by,
                change: row.map(|it| it.change),
                time: row.map(|it| rfc3339(it.time)),
                text: text.into(),
            }
        });
    Ok(BlameResult { path: shown, lines: lines.collect() })
}
