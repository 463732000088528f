//! Plays a trial through the library, and judges the file that it leaves.

use std::fs;
use std::path::Path;

use fileward::{EditRequest, Error, Fileward, PatchRequest, UndoRequest, WriteRequest};

use crate::request::Request;
use crate::trial::{Course, Trial};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Right,
    Refused,
    Wrong,
}

pub struct Outcome {
    pub verdict: Verdict,
    pub error: Option<Error>,
    pub text: String,
}

pub async fn perform(ward: &Fileward, root: &Path, trial: &Trial) -> Outcome {
    let path = root.join(&trial.path);
    let read = || String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
    let [ann, bob] =
        ["ann", "bob"].map(|name| ward.session(&format!("{name}-{}", trial.seed)).unwrap());
    let seed = trial.seed;

    fs::write(&path, &trial.original).unwrap();
    assert!(ann.read(&path).await.unwrap().complete, "seed {seed}: the file takes several pages");
    if trial.course == Course::Undo {
        let sent = send(&ann, trial).await;
        assert!(read() == trial.anns, "seed {seed}: Ann's fresh change went wrong: {sent:?}");
    }
    if trial.bob_bypasses {
        fs::write(&path, &trial.bobs).unwrap();
    } else {
        bob.read(&path).await.unwrap();
        let sent = bob.write(WriteRequest::new(&path, &trial.bobs)).await;
        assert!(read() == trial.bobs, "seed {seed}: Bob's fresh change went wrong: {sent:?}");
    }
    let error = match trial.course {
        Course::Merge => send(&ann, trial).await.err(),
        Course::Undo => ann.undo(UndoRequest::new()).await.err(),
    };

    let text = read();
    let verdict = match error.as_ref().map(Error::code) {
        None if trial.answers.contains(&text) => Verdict::Right,
        Some("conflict" | "stale") if text == trial.bobs => Verdict::Refused,
        _ => Verdict::Wrong,
    };
    ann.close_session();
    bob.close_session();
    fs::remove_file(&path).unwrap();
    Outcome { verdict, error, text }
}

async fn send(ann: &Fileward, trial: &Trial) -> fileward::Result<()> {
    match &trial.request {
        Request::Edit(edits) => {
            let request = EditRequest::new(&trial.path);
            let request = edits.iter().fold(request, |it, (old, new)| it.replace(old, new));
            ann.edit(request).await.map(drop)
        }
        Request::Patch(patch) => ann.apply_patch(PatchRequest::new(patch)).await.map(drop),
        Request::Write => ann.write(WriteRequest::new(&trial.path, &trial.anns)).await.map(drop),
    }
}
