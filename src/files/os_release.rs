//! The file in which a Linux system says which distribution it is.

use super::paths::Files;

pub struct OsRelease(String);

impl OsRelease {
    pub fn read(files: &Files) -> Option<Self> {
        ["/etc/os-release", "/usr/lib/os-release"].iter().find_map(|path| files.read_text(path.as_ref()).ok()).map(Self)
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        let quoted = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
        Some(quoted.trim_matches(['"', '\'']))
    }
}
