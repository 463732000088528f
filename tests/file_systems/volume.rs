//! The file systems that the tests run on.

use std::path::{Path, PathBuf};
use std::process::Command;

use fileward_tests::Root;
use tempfile::TempDir;

/// One file system, at two places that may be the same.
pub struct Volume {
    mounts: [PathBuf; 2],
    /// Holds the mount point and its backing, if the test mounted it.
    scratch: Option<TempDir>,
}

impl Volume {
    /// The mounts in `FILEWARD_TEST_MOUNTS`, or else the temporary folder.
    pub fn given() -> Option<Self> {
        let given = std::env::var_os("FILEWARD_TEST_MOUNTS").unwrap_or(std::env::temp_dir().into());
        let mounts: Vec<_> = std::env::split_paths(&given).collect();
        let mounts = [0, mounts.len() - 1].map(|index| mounts[index].canonicalize().unwrap());
        Some(Self { mounts, scratch: None })
    }

    /// exFAT, whose files all seem to belong to another user.
    pub fn exfat() -> Option<Self> {
        let script = "truncate -s 64M image && mkfs.exfat image && \
                      mount -t exfat-fuse -o loop,uid=1234,gid=1234 image mount";
        Self::mounted("root, exfatprogs and exfat-fuse", script)
    }

    /// A mount that shows one owner for all files, and lets everyone write.
    pub fn forced_user() -> Option<Self> {
        let script = "mkdir real && bindfs -u 1234 -g 1234 -p a+rwX real mount";
        Self::mounted("root and bindfs", script)
    }

    /// The given file system if it folds case, or else exFAT.
    pub fn folding() -> Option<Self> {
        let folds = |volume: &Self| volume.root(&[("a", "")]).path().join("A").exists();
        Self::given().filter(folds).or_else(Self::exfat)
    }

    fn mounted(need: &str, script: &str) -> Option<Self> {
        let scratch = TempDir::new().unwrap();
        let script = format!("test $(id -u) = 0 && chmod 755 . && mkdir mount && {script}");
        let output = Command::new("sh").args(["-c", &script]).current_dir(&scratch).output();
        if !output.unwrap().status.success() {
            fileward_tests::skip(need);
            return None;
        }
        let mount = scratch.path().canonicalize().unwrap().join("mount");
        Some(Self { mounts: [mount.clone(), mount], scratch: Some(scratch) })
    }

    pub fn root(&self, files: &[(&str, &str)]) -> Root {
        Root::inside(&self.mounts[0], files)
    }

    /// The same folder through the second mount.
    pub fn elsewhere(&self, path: &Path) -> PathBuf {
        self.mounts[1].join(path.strip_prefix(&self.mounts[0]).unwrap())
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        if self.scratch.is_some() {
            // Lazily, since a failed test may have left a file open.
            let _ = Command::new("umount").arg("-l").arg(&self.mounts[0]).status();
        }
    }
}
