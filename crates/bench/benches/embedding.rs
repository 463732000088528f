//! What each feature for agent runtimes adds to an edit, and what forks and bytes cost.

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use fileward::messages::Edit;
use fileward::{
    BytesRequest, CancellationToken, EditRequest, Fileward, Policy, Verdict, WatchRequest,
    WriteRequest,
};
use futures_util::StreamExt;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

/// Without syncs, so that the disk hides nothing.
fn session() -> (TempDir, Runtime, Fileward) {
    let root = TempDir::new().unwrap();
    let ward = Fileward::builder(&root).sync(false).build().unwrap();
    (root, Builder::new_current_thread().build().unwrap(), ward.session("ann").unwrap())
}

fn edits(criterion: &mut Criterion) {
    for bytes in [8_000, 1_000_000] {
        let (_root, runtime, ann) = session();
        let text = format!("count = 0;\n{}", "a line of twenty by\n".repeat(bytes / 20));
        runtime.block_on(ann.write(WriteRequest::new("f", &text))).unwrap();
        let mut count = 0;
        let mut next = || {
            count += 1;
            EditRequest::new("f").replace(format!("= {};", count - 1), format!("= {count};"))
        };
        let policy = Policy::new().deny_read(".env").deny_read("*.pem").allow_change("f");
        let mut group = criterion.benchmark_group(format!("{bytes} bytes"));
        for (name, ward) in [
            ("edit", ann.clone()),
            ("edit with a policy", ann.with_policy(&policy).unwrap()),
            ("edit with a token", ann.with_cancellation(&CancellationToken::new())),
            ("edit with a hook", ann.with_hook(async |_| Verdict::Accept)),
        ] {
            group.bench_function(name, |it| {
                it.iter(|| runtime.block_on(ward.edit(next())).unwrap())
            });
        }
        let address = ann.address();
        group.bench_function("edit as a message", |it| {
            it.iter(|| runtime.block_on(address.send(Edit(next()))).unwrap().unwrap())
        });
        group.bench_function("edit as a proposal", |it| {
            it.iter(|| {
                runtime.block_on(async { ann.propose(next()).await?.commit().await }).unwrap()
            })
        });
        let mut events = runtime.block_on(ann.watch(WatchRequest::new())).unwrap();
        group.bench_function("edit and its event", |it| {
            it.iter(|| {
                runtime.block_on(async { (ann.edit(next()).await.unwrap(), events.next().await) })
            })
        });
        drop(events);
        group.bench_function("read_bytes and write_bytes", |it| {
            it.iter(|| {
                let mut bytes = runtime.block_on(ann.read_bytes("f")).unwrap().bytes;
                bytes[0] ^= 1;
                runtime.block_on(ann.write_bytes(BytesRequest::new("f", bytes))).unwrap()
            })
        });
    }
}

fn forks(criterion: &mut Criterion) {
    for files in [100, 10_000] {
        let (_root, runtime, ann) = session();
        (0..files).for_each(|file| runtime.block_on(ann.stamp(file.to_string(), "")).unwrap());
        criterion.bench_function(&format!("fork after {files} reads"), |it| {
            it.iter(|| runtime.block_on(ann.fork("helper")).unwrap().close_session())
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1)).sample_size(20);
    targets = edits, forks
}
criterion_main!(benches);
