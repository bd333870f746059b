//! What is at a path, in a form that can be stored and compared.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::attributes::Attributes;

/// A path in JSON: text, or bytes if it is not UTF-8.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&Path> for Name {
    fn from(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Bytes(path.as_os_str().as_encoded_bytes().to_vec()),
        }
    }
}

impl Name {
    pub fn to_path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes.clone()).into(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum State {
    Absent,
    File(FileState),
    Folder {
        mode: u32,
        owner: (u32, u32),
        #[serde(default)]
        attributes: Attributes,
    },
    Symlink {
        target: Name,
    },
    /// A device, socket or pipe.
    Special,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileState {
    pub mode: u32,
    pub owner: (u32, u32),
    pub inode: u64,
    /// How many names it has. Format 1 does not say.
    #[serde(default)]
    pub links: u64,
    pub size: u64,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    #[serde(default)]
    pub attributes: Attributes,
}

impl State {
    /// What `found` describes, with no hash and no extended attributes.
    pub(super) fn plain(path: &Path, found: &Metadata) -> io::Result<Self> {
        let (mode, owner) = (found.mode() & 0o7777, (found.uid(), found.gid()));
        Ok(if found.is_symlink() {
            let target = fs::read_link(path)?.as_path().into();
            Self::Symlink { target }
        } else if found.is_dir() {
            Self::Folder {
                mode,
                owner,
                attributes: Attributes::default(),
            }
        } else if found.is_file() {
            Self::File(FileState {
                mode,
                owner,
                inode: found.ino(),
                size: found.len(),
                modified: (found.mtime(), found.mtime_nsec()),
                links: found.nlink(),
                hash: None,
                attributes: Attributes::default(),
            })
        } else {
            Self::Special
        })
    }

    /// The same, with the extended attributes of what is at `path`.
    pub(super) fn with_attributes(mut self, path: &Path) -> Self {
        if let Self::File(FileState { attributes, .. }) | Self::Folder { attributes, .. } =
            &mut self
        {
            *attributes = Attributes::of(path);
        }
        self
    }

    /// Whether the two are the same but for their [stamps](Self::stamp).
    pub fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Absent, Self::Absent) | (Self::Special, Self::Special) => true,
            (Self::File(a), Self::File(b)) => {
                a.mode == b.mode && a.attributes.agree(&b.attributes) && a.same_contents(b)
            }
            (
                Self::Folder {
                    mode, attributes, ..
                },
                Self::Folder {
                    mode: its_mode,
                    attributes: its_attributes,
                    ..
                },
            ) => mode == its_mode && attributes.agree(its_attributes),
            (Self::Symlink { target: a }, Self::Symlink { target: b }) => a == b,
            _ => false,
        }
    }

    /// The owner, and a file's time. Undo restores them, but a later change to them is no obstacle.
    pub fn stamp(&self) -> impl PartialEq {
        match self {
            Self::File(file) => Some((file.owner, Some(file.modified))),
            Self::Folder { owner, .. } => Some((*owner, None)),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn file(&self) -> Option<&FileState> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }
}

impl FileState {
    pub fn same_contents(&self, other: &Self) -> bool {
        match (&self.hash, &other.hash) {
            (Some(a), Some(b)) => a == b,
            _ => (self.size, self.modified) == (other.size, other.modified),
        }
    }
}

/// Opens a file to read it, even if a link or a pipe has just been put in its place, or its mode
/// keeps its owner out.
pub fn open(path: &Path) -> io::Result<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let with = |flags| OpenOptions::new().read(true).custom_flags(flags).open(path);
    // Only a file's owner may leave its access time alone.
    #[cfg(target_os = "linux")]
    if let Ok(file) = with(flags | libc::O_NOATIME) {
        return Ok(file);
    }
    let open = || with(flags);
    open().or_else(|error| {
        let mode = path.symlink_metadata()?.mode();
        let set = |mode| fs::set_permissions(path, Permissions::from_mode(mode));
        if error.kind() != ErrorKind::PermissionDenied
            || mode & 0o400 != 0
            || set(mode | 0o400).is_err()
        {
            return Err(error);
        }
        let opened = open();
        set(mode).and(opened)
    })
}
