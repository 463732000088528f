//! The changes that the faults are injected into, and how their outcome is judged.

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::Arc;

use fileward::{EditRequest, FilesResult, Fileward, Pending, Store, Transaction};
use fileward_core::test_hooks::Probe;
use fileward_tests::Root;

/// Each path with its kind and content, and for files their mode.
pub type Tree = BTreeMap<String, String>;

pub struct Scenario {
    pub name: &'static str,
    /// The paths that the change names.
    pub paths: &'static [&'static str],
    pub change: fn() -> Transaction,
}

fn edit(path: &str) -> EditRequest {
    EditRequest::new(path).replace("old", "new and longer")
}

pub const PATCH: Scenario = Scenario {
    name: "a transaction",
    paths: &["a", "d/b", "gone", "from", "e/to", "n/e/w", "link", "linked"],
    change: || {
        let edits = Transaction::new().edit(edit("a")).edit(edit("d/b")).edit(edit("linked"));
        edits.remove("gone").remove("link").rename("from", "e/to").create("n/e/w", "new")
    },
};

pub const ALL: [Scenario; 5] = [
    Scenario { name: "a removal", paths: &["gone"], change: || Transaction::new().remove("gone") },
    Scenario { name: "an edit", paths: &["d/b"], change: || Transaction::new().edit(edit("d/b")) },
    Scenario {
        name: "a new file",
        paths: &["n/e/w"],
        change: || Transaction::new().create("n/e/w", "new"),
    },
    Scenario {
        name: "a write in place",
        paths: &["linked", "d/alias"],
        change: || Transaction::new().edit(edit("linked")),
    },
    PATCH,
];

pub fn root() -> Root {
    let root = Root::with(&[
        ("a", "a old\n"),
        ("d/b", "b old\n"),
        ("gone", "gone"),
        ("from", "from"),
        ("linked", "an old text\n"),
    ]);
    std::fs::hard_link(root.path().join("linked"), root.path().join("d/alias")).unwrap();
    symlink("nowhere", root.path().join("link")).unwrap();
    root
}

/// SQLite has its own seam and its own tests, so it stays out of these.
pub fn open(root: &Root, probe: Option<Arc<dyn Probe>>) -> Fileward {
    let builder = Fileward::builder(root.path())
        .own_thread(false)
        .store(Store::None)
        .read_check(false)
        .sync(probe.is_some());
    probe.into_iter().fold(builder, |builder, probe| builder.probe(probe)).build().unwrap()
}

impl Scenario {
    pub fn run(&self, root: &Root, probe: Option<Arc<dyn Probe>>) -> Pending<FilesResult> {
        open(root, probe).transact((self.change)())
    }

    /// The tree before and after the change.
    pub async fn old_and_new(&self) -> (Tree, Tree) {
        let root = root();
        let old = tree(&root);
        self.run(&root, None).await.unwrap();
        let new = tree(&root);
        assert_ne!(old, new);
        (old, new)
    }

    /// Reads one of the files in a new process, which recovers all of them.
    pub async fn next_call(&self, root: &Root, choice: usize) {
        let paths: Vec<_> = self.paths.iter().filter(|path| **path != "link").collect();
        let read = open(root, None).read(paths[choice % paths.len()]).await;
        assert!(
            matches!(read, Ok(_) | Err(fileward::Error::NotFound(_))),
            "{}: {read:?}",
            self.name
        );
    }
}

/// Everything in the root, and what is left of journals.
pub fn tree(root: &Root) -> Tree {
    let entries = walkdir::WalkDir::new(root.path()).min_depth(1).into_iter().map(Result::unwrap);
    let describe = |entry: walkdir::DirEntry| {
        let (path, metadata) = (entry.path(), entry.path().symlink_metadata().unwrap());
        let content = match metadata.file_type() {
            kind if kind.is_dir() => "folder".into(),
            kind if kind.is_symlink() => format!("link to {:?}", path.read_link().unwrap()),
            _ => format!(
                "{:o} {:?}",
                metadata.mode(),
                String::from_utf8_lossy(&std::fs::read(path).unwrap())
            ),
        };
        (path.strip_prefix(root.path()).unwrap().display().to_string(), content)
    };
    let own = [
        ".git",
        ".fileward",
        ".fileward/.gitignore",
        ".fileward/journal",
        ".fileward/journal/synced",
    ];
    entries.map(describe).filter(|(path, _)| !own.contains(&&**path)).collect()
}

/// Only the user's files: a crash may leave siblings and empty folders for a while.
pub fn files(tree: &Tree) -> Tree {
    tree.clone()
        .into_iter()
        .filter(|(path, content)| !path.contains(".fileward") && content != "folder")
        .collect()
}
