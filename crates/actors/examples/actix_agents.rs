//! Agents that are actix actors, and use fileward from their handlers. fileward's own actors run on
//! another thread, so they outlive any of the program's arbiters.

use actix::{Actor, Context, Handler, Message, ResponseFuture, System};
use fileward::{EditRequest, Fileward, OnStale, Result, WriteResult};

struct Agent {
    files: Fileward,
}

impl Actor for Agent {
    type Context = Context<Self>;
}

struct Implement(&'static str);

impl Message for Implement {
    type Result = Result<WriteResult>;
}

impl Handler<Implement> for Agent {
    type Result = ResponseFuture<Result<WriteResult>>;

    fn handle(&mut self, Implement(function): Implement, _: &mut Context<Self>) -> Self::Result {
        let files = self.files.clone();
        Box::pin(async move {
            files.read("lib.rs").await?;
            let (stub, body) =
                (format!("{function}() {{ todo!() }}"), format!("{function}() {{}}"));
            files.edit(EditRequest::new("lib.rs").replace(stub, body)).await
        })
    }
}

fn main() -> Result<()> {
    let root = tempfile::tempdir()?;
    let file = root.path().join("lib.rs");
    std::fs::write(&file, "fn parse() { todo!() }\nfn print() { todo!() }\n")?;

    System::new().block_on(async {
        // Both agents read before either edits, so the second edit is merged with the first.
        let ward = Fileward::builder(&root).on_stale(OnStale::Merge).build()?;
        let ann = Agent { files: ward.session("ann")? }.start();
        let bob = Agent { files: ward.session("bob")? }.start();
        for answer in [ann.send(Implement("parse")), bob.send(Implement("print"))] {
            print!("{}", answer.await.expect("the agent is alive")?.diff);
        }
        ward.shutdown().await;
        assert_eq!(std::fs::read_to_string(file)?, "fn parse() {}\nfn print() {}\n");
        Ok(())
    })
}

#[test]
fn runs() -> Result<()> {
    main()
}
