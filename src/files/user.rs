//! The user of a container, and what the owner and mode of a file allow that user.

pub(super) const READ: u32 = 0o4;
pub(super) const EXECUTE: u32 = 0o1;

#[derive(Clone, Copy)]
pub struct Permissions {
    pub owner: u64,
    pub group: u64,
    pub mode: u32,
}

impl Permissions {
    /// What an engine gives `/`, and a folder that a layer does not list.
    pub(super) const OF_IMPLIED_FOLDER: Self = Self { owner: 0, group: 0, mode: 0o755 };
}

pub struct User {
    /// As the image spells it.
    pub name: String,
    pub home: String,
    id: u64,
    groups: Vec<u64>,
}

impl User {
    /// `accounts` and `groups` are the text of /etc/passwd and /etc/group.
    pub(super) fn listed(accounts: &str, groups: &str, spelled: &str) -> Option<Self> {
        let (user, group) = spelled.split_once(':').unwrap_or((spelled, ""));
        let user = if user.is_empty() { "0" } else { user };
        let listed = accounts.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
            [name, _, id, group, _, home, ..] if name == user || id == user => Some((name, id, group, home)),
            _ => None,
        });
        let (name, id, own_group, home) = listed.unwrap_or((user, if user == "root" { "0" } else { user }, "0", "/"));
        let joined = groups.lines().filter_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
            [own, _, id, members] if own == group || members.split(',').any(|member| member == name) => Some(id),
            _ => None,
        });
        let first = if group.is_empty() { own_group } else { group };
        let groups = joined.chain([first]).filter_map(|id| id.parse().ok()).collect();
        Some(Self { name: spelled.to_owned(), home: home.to_owned(), id: id.parse().ok()?, groups })
    }

    pub fn is_root(&self) -> bool {
        self.id == 0
    }

    pub(super) fn may(&self, right: u32, Permissions { owner, group, mode }: Permissions) -> bool {
        let granted = match (owner == self.id, self.groups.contains(&group)) {
            (true, _) => mode >> 6,
            (false, true) => mode >> 3,
            (false, false) => mode,
        };
        granted & right != 0
    }
}
