//! The site folders that an interpreter's `site` module adds, in upstream's, Fedora's and Debian's layouts.

use std::path::{Path, PathBuf};

use crate::files::{Files, Gap, OrGap};
use crate::text;

pub(super) struct Scheme<'a> {
    files: &'a Files,
    /// Such as `python3.13t`.
    python: String,
    /// Debian's `getsitepackages` has its own list, and uses it under every prefix.
    is_debian: bool,
    is_venv: bool,
}

impl<'a> Scheme<'a> {
    pub fn read(files: &'a Files, base: &Path, standard_library: &Path, is_venv: bool) -> Self {
        let is_debian = match files.read_text(&standard_library.join("site.py")) {
            Ok(source) => source.contains("dist-packages"),
            // Slim images may keep only compiled modules.
            Err(_) => base == Path::new("/usr") && files.is_folder(&base.join("lib/python3/dist-packages")),
        };
        Self { files, python: text::file_name(standard_library).into_owned(), is_debian, is_venv }
    }

    /// Those that exist under a prefix, in the order of `sys.path`.
    pub fn site_folders(&self, prefix: &Path, gaps: &mut Vec<Gap>) -> Vec<PathBuf> {
        self.existing(prefix, &self.possible_folders(prefix), gaps)
    }

    /// What `site.getsitepackages` gives for a prefix. Debian's lists its folders whether or not they exist.
    pub fn listed_folders(&self, prefix: &Path) -> Vec<PathBuf> {
        match self.is_debian {
            true => self.possible_folders(prefix).iter().map(|folder| prefix.join(folder)).collect(),
            false => self.site_folders(prefix, &mut Vec::new()),
        }
    }

    fn possible_folders(&self, prefix: &Path) -> Vec<String> {
        let python = &self.python;
        let mut folders = Vec::new();
        if self.is_debian {
            folders.extend(self.is_venv.then(|| self.site_packages("lib")));
            folders.extend(
                [format!("local/lib/{python}"), "lib/python3".to_owned(), format!("lib/{python}")]
                    .map(|folder| format!("{folder}/dist-packages")),
            );
        } else {
            if prefix == Path::new("/usr") {
                folders.extend(["local/lib64", "local/lib"].map(|lib| self.site_packages(lib)));
            }
            folders.extend(["lib64", "lib"].map(|lib| self.site_packages(lib)));
        }
        folders
    }

    /// A home that is out of reach is another user's, and no part of the target, so it leaves no gap.
    pub fn user_folders(&self, user_base: &Path) -> Vec<PathBuf> {
        self.existing(user_base, &["lib64", "lib"].map(|lib| self.site_packages(lib)), &mut Vec::new())
    }

    /// Where pip installs, whether or not that exists yet. `sites` are those of the prefix.
    pub fn install_folder(&self, prefix: &Path, sites: &[PathBuf]) -> PathBuf {
        let folder = match sites.first() {
            // Debian's pip never installs beside the system's packages.
            _ if self.is_debian && !self.is_venv => prefix.join(format!("local/lib/{}/dist-packages", self.python)),
            Some(first) if !self.is_debian => first.clone(),
            _ => prefix.join(self.site_packages("lib")),
        };
        self.files.real_path(&folder).unwrap_or(folder)
    }

    fn site_packages(&self, lib: &str) -> String {
        format!("{lib}/{}/site-packages", self.python)
    }

    fn existing(&self, prefix: &Path, folders: &[String], gaps: &mut Vec<Gap>) -> Vec<PathBuf> {
        let real = |folder: &String| self.files.optional_folder(&prefix.join(folder)).or_gap(gaps);
        text::distinct(folders.iter().filter_map(real))
    }
}
