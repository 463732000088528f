//! Policies, and the ways round them that must not work.

use fileward::{HistoryRequest, Policy, Transaction, UndoRequest, WriteRequest};

use super::*;

const DENIED: &str = "permission_denied";

fn without_secrets(ward: &Fileward) -> Fileward {
    ward.with_policy(&Policy::new().deny_read(".env").deny_read("secrets/")).unwrap()
}

#[tokio::test]
async fn globs_are_as_in_gitignore() {
    let files = [
        ".env",
        "a/.env",
        ".env.example",
        "Cargo.lock",
        "a/Cargo.lock",
        "a/keys/b/c",
        "#notes",
        "cafe\u{301}",
    ];
    let (root, ward) = open(&files.map(|path| (path, "")));
    let absolute = format!("{}/a/keys", root.path().display());
    for (globs, expected) in [
        (&[".env*", "!.env.example"][..], ".env a/.env"),
        (&["/Cargo.lock"], "Cargo.lock"),
        (&["./Cargo.lock"], "Cargo.lock"),
        (&["keys/", "!c"], "a/keys/b/c"),
        (&[&absolute], "a/keys/b/c"),
        (&["a/**/*.{lock,env}"], "a/.env a/Cargo.lock"),
        (&["#notes", "caf\u{e9}"], "#notes cafe\u{301}"),
    ] {
        let ward = ward
            .with_policy(&globs.iter().copied().fold(Policy::new(), Policy::deny_read))
            .unwrap();
        let mut denied = Vec::new();
        for path in files {
            denied.extend(ward.read(path).await.is_err().then_some(path));
        }
        assert_eq!(denied.join(" "), expected);
    }
    for glob in ["", "[a", "../x", "~/.ssh", ".", root.path().parent().unwrap().to_str().unwrap()] {
        assert_eq!(code(ward.with_policy(&Policy::new().deny_read(glob))), "invalid_request");
    }
}

#[tokio::test]
async fn no_link_or_alias_leads_to_a_hidden_file() {
    let (root, ward) =
        open(&[(".env", "KEY=1\n"), ("secrets/key", "k\n"), ("app/real", "r\n"), ("free", "f\n")]);
    sh(
        &root,
        "ln -s .env soft && ln .env hard && ln -s secrets door && ln -s real app/.env && ln -s secrets/new dangling && ln free twin",
    );
    let ann = without_secrets(&ward).session("ann").unwrap();
    let absolute = root.path().join(".env");
    for path in [
        ".env",
        "./.env",
        "app/../.env",
        absolute.to_str().unwrap(),
        "soft",
        "hard",
        "door/key",
        "app/.env",
        "dangling",
        "secrets/missing",
    ] {
        let codes = [
            code(ann.read(path).await),
            code(ann.read_bytes(path).await),
            code(ann.check_fresh(path).await),
            code(ann.edit(edit(path, "K", "k").dry_run(true)).await),
            code(ann.write(WriteRequest::new(path, "").force(true)).await),
            code(ann.copy(path, "copy").await),
            code(ann.lock([path]).await),
            code(ann.history(HistoryRequest::new().path(path)).await),
        ];
        assert_eq!(codes, [DENIED; 8], "{path}");
    }
    for (from, to) in
        [(".env", "x"), ("hard", "x"), ("door/key", "x"), ("free", "door/x"), ("free", "new/.env")]
    {
        assert_eq!(code(ann.rename(from, to).await), DENIED, "{from}");
    }
    assert_eq!(
        code(ann.apply_patch(patch("*** Add File: x\n+x\n*** Delete File: .env")).await),
        DENIED
    );
    ann.read("twin").await.unwrap();
    assert_eq!(
        listing(&root),
        ".env app app/.env app/real dangling door free hard secrets secrets/key soft twin"
    );
}

#[tokio::test]
async fn a_path_is_checked_as_it_is_at_the_front_of_its_queue() {
    let (root, ward) = open(&[("f", ""), (".env", "KEY=1\n")]);
    let lock = ward.lock(["f"]).await.unwrap();
    let read = without_secrets(&ward).read("f");
    sh(&root, "ln -sf .env f");
    drop(lock);
    assert_eq!(code(read.await), DENIED);
}

#[tokio::test]
async fn policies_only_narrow_and_are_inherited() {
    let (root, ward) =
        open(&[("src/a", ""), ("src/gen/b", ""), ("docs/c", ""), ("docs/d", ""), ("e", "")]);
    sh(&root, "ln docs/d src/d");
    let outer = Policy::new().allow_read("src").allow_read("docs").allow_change("src/");
    let inner = Policy::new().deny_change("gen").allow_change("*");
    let ann =
        ward.with_policy(&outer).unwrap().session("ann").unwrap().with_policy(&inner).unwrap();
    let helper = ann.fork("helper").await.unwrap();
    let mut allowed = Vec::new();
    for path in ["src/a", "src/gen/b", "docs/c", "src/d", "e"] {
        allowed.push([helper.read(path).await.is_ok(), helper.append(path, "x").await.is_ok()]);
    }
    assert_eq!(
        allowed,
        [[true, true], [true, false], [true, false], [true, false], [false, false]]
    );
    ann.copy("docs/c", "src/c").await.unwrap();
}

#[tokio::test]
async fn the_history_undo_and_status_show_nothing_of_a_hidden_file() {
    let (_root, ward) = open(&[(".env", "KEY=1\n"), ("secrets/old", "OLD\n"), ("f", "a\n")]);
    let ann = reader(&ward, "ann", &[".env"]).await;
    let both = Transaction::new().edit(edit(".env", "1", "2")).edit(edit("f", "a", "b"));
    let both = ward.transact(both).await.unwrap().change;
    ward.append("draft", "KEY=3\n").await.unwrap();
    let drafted = ward.append("draft", "KEY=4\n").await.unwrap().change;
    ward.rename("draft", "step").await.unwrap();
    let hidden = ward.rename("step", "secrets/new").await.unwrap().change;
    let deleted = ward.remove("secrets/old").await.unwrap().change;
    ward.append(".env", "KEY=5\n").await.unwrap();

    let ann = without_secrets(&ann);
    let newest = ann.history(HistoryRequest::new().limit(1)).await.unwrap().changes;
    assert_eq!((Some(newest[0].id), &newest[0].paths), (hidden, &vec!["step".to_owned()]));
    ann.append("draft", "bait\n").await.unwrap();
    for request in [HistoryRequest::new(), HistoryRequest::new().path("draft")] {
        let all = format!("{:?}", ann.history(request.diffs(true)).await.unwrap());
        assert!(
            all.contains("+bait")
                && !["KEY", "OLD", ".env", "secrets"].iter().any(|it| all.contains(it)),
            "{all}"
        );
    }
    for change in [both, drafted, hidden, deleted] {
        assert_eq!(
            code(ann.undo(UndoRequest::new().change(change.unwrap()).dry_run(true)).await),
            DENIED
        );
    }
    assert_eq!(ann.status().await.unwrap().changed, []);
}

#[tokio::test]
async fn a_rule_on_a_link_covers_what_it_leads_to() {
    let (root, ward) =
        open(&[(".env.local", "KEY=1\n"), ("vault/key", "k\n"), ("app/real", "r\n")]);
    sh(
        &root,
        "ln -s .env.local .env && ln -s vault secrets && ln -s real app/.env && ln -s app/.env alias",
    );
    let ann = without_secrets(&ward);
    for path in [".env.local", "vault/key", "app/../secrets/key", "alias"] {
        assert_eq!(code(ann.read(path).await), DENIED, "{path}");
    }
    assert_eq!(code(ann.rename("secrets", "door").await), DENIED);
}

#[tokio::test]
async fn an_absolute_glob_is_for_its_own_root() {
    let (first, second) = (Root::with(&[]), Root::with(&[]));
    let policy = Policy::new().allow_change(second.path().to_str().unwrap());
    let ward = builder(&first).root(second.path()).build().unwrap().with_policy(&policy).unwrap();
    assert_eq!(code(ward.append("f", "x").await), DENIED);
    ward.append(second.path().join("f"), "x").await.unwrap();
}

#[tokio::test]
async fn the_version_of_a_hidden_file_does_not_bring_up_its_text() {
    let (_root, ward) = open(&[(".env", "KEY=1\n"), ("f", "a\n")]);
    let [secret, own] =
        [ward.read(".env").await, ward.read("f").await].map(|it| it.unwrap().version);
    ward.append("f", "b\n").await.unwrap();
    for (version, has_diff) in [(secret, false), (own, true)] {
        let stale =
            without_secrets(&ward).edit(edit("f", "a", "c").version(version)).await.unwrap_err();
        assert_eq!((stale.code(), stale.detail().diff.is_some()), ("stale", has_diff));
    }
}
