//! Two agents and one file: a refusal, a merge and an undo. Every line reports a real call.

use std::fs;
use std::path::Path;

use fileward::{EditRequest, Error, Fileward, OnStale, Result, UndoRequest};

const FILE: &str = "app.conf";

pub async fn play(root: &Path) -> Result<Vec<String>> {
    fs::create_dir(root)?;
    fs::write(root.join(FILE), "port=80\ndebug=off\n")?;
    let ward = Fileward::builder(root).own_thread(false).build()?;
    let (ann, bob) = (ward.session("ann")?, ward.session("bob")?);
    let edit = |old: &str, new: &str| EditRequest::new(FILE).replace(old, new);
    let mut story = Vec::new();
    let mut tell = |event: &str| -> Result<()> {
        let on_disk = fs::read_to_string(root.join(FILE))?.trim_end().replace('\n', " ");
        story.push(format!("{event:<56}{on_disk}"));
        Ok(())
    };

    ann.read(FILE).await?;
    bob.read(FILE).await?;
    tell("ann and bob read it")?;
    bob.edit(edit("port=80", "port=81")).await?;
    tell("bob edits the port")?;
    match ann.edit(edit("debug=off", "debug=on")).await {
        Err(Error::Stale(stale)) => {
            let by = stale.by.as_deref().unwrap_or("someone");
            tell(&format!("ann's edit is refused as stale: {by} changed the file"))?;
        }
        Err(error) => return Err(error),
        Ok(_) => return Err(std::io::Error::other("A stale edit was accepted.").into()),
    }
    ann.read(FILE).await?;
    ann.edit(edit("debug=off", "debug=on")).await?;
    tell("ann reads again, and her edit lands")?;
    bob.edit(edit("port=81", "port=82").on_stale(OnStale::Merge)).await?;
    tell("bob edits from his old view, and it is merged")?;
    ann.undo(UndoRequest::new()).await?;
    tell("ann undoes her edit, and bob's later one stays")?;

    ward.shutdown().await;
    Ok(story)
}
