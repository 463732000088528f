//! Gives a file's replacement the owner, mode, extended attributes and ACL of the original.

use std::fs::File;
use std::io::{self, ErrorKind};

use rustix::fs::{Gid, Uid, fchmod, fchown, fstat};
use xattr::FileExt;

use super::io::{Io, Step, is_denied, is_unsupported};
use super::status::{INHERITED_ACL, Status, permissions};

/// Copies the attributes onto `copy`, which must be empty and private so that nothing leaks.
/// Returns false if this process may not set one of them.
pub(crate) fn adopt(
    io: &Io,
    copy: &File,
    made: &Status,
    original: &File,
    status: &Status,
) -> io::Result<bool> {
    let adopted = io.call(Step::Attributes, copy, || {
        if made.owner != status.owner {
            fchown(copy, Some(Uid::from_raw(status.owner.0)), Some(Gid::from_raw(status.owner.1)))?;
        }
        let names = |file: &File| match file.list_xattr() {
            Err(error) if is_unsupported(&error) => Ok(None.into_iter().flatten()),
            listed => listed.map(|names| Some(names).into_iter().flatten()),
        };
        if let Some(acl) = names(copy)?.find(|name| name == INHERITED_ACL) {
            copy.remove_xattr(acl)?;
        }
        for name in names(original)? {
            // A label that the copy has already, as under SELinux, may not be set again.
            if let Some(value) = original.get_xattr(&name)?
                && copy.get_xattr(&name)?.as_ref() != Some(&value)
            {
                copy.set_xattr(&name, &value)?;
            }
        }
        io::Result::Ok(change_mode(copy, status.mode)?)
    });
    match adopted {
        // An id with no mapping in this user namespace is `EINVAL`.
        Err(error)
            if is_denied(&error)
                || is_unsupported(&error)
                || error.kind() == ErrorKind::InvalidInput =>
        {
            Ok(false)
        }
        other => other.map(|()| true),
    }
}

pub(crate) fn set_mode(io: &Io, file: &File, mode: u32) -> io::Result<()> {
    io.call(Step::Attributes, file, || change_mode(file, mode))
}

/// A file system that makes up owners and modes may refuse even the mode that a file has.
fn change_mode(file: &File, mode: u32) -> rustix::io::Result<()> {
    let has_it = |now: Status| permissions(now.mode) == permissions(mode);
    fchmod(file, permissions(mode))
        .or_else(|refusal| if has_it(fstat(file)?.into()) { Ok(()) } else { Err(refusal) })
}

/// Writes a new file's bytes and syncs them. After this a crash leaves the file whole.
pub(crate) fn fill(io: &Io, file: &File, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
    io.write_at(file, bytes, 0)?;
    // A write clears the set-user and set-group bits.
    if let Some(mode) = mode.filter(|mode| mode & 0o6000 != 0) {
        set_mode(io, file, mode)?;
    }
    io.sync(file)
}
