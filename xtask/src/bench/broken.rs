//! Broken environments of any size, each in a shape whose cost could grow faster than its files.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::elf::Library;
use crate::venv;

pub struct Shape {
    pub name: &'static str,
    /// Its size in the small environment.
    pub count: usize,
    fill: fn(&Site, usize) -> Result<()>,
}

pub const SHAPES: &[Shape] = &[
    Shape { name: "Packages that each lack a library", count: 200, fill: lacking },
    Shape { name: "Broken packages that import one large package", count: 60, fill: over_a_large_one },
    Shape { name: "Sound packages, beside 24 with a fix to try", count: 200, fill: beside_fixable },
    Shape { name: "Packages with different libraries of one SONAME", count: 30, fill: one_soname },
    Shape { name: "Packages that each bring an OpenMP runtime", count: 30, fill: openmp },
    Shape { name: "Modules, and as many plug-ins that cannot load", count: 300, fill: plug_ins },
    Shape { name: "Extensions that lack symbols of one large library", count: 40, fill: undefined_symbols },
    Shape { name: "`.pth` folders, each with a broken package", count: 100, fill: path_folders },
    Shape { name: "Libraries with two owners", count: 1500, fill: two_owners },
];

impl Shape {
    pub fn build(&self, folder: &Path, count: usize) -> Result<()> {
        (self.fill)(&Site(&venv::create(folder)?), count)
    }
}

fn lacking(site: &Site, count: usize) -> Result<()> {
    (0..count).try_for_each(|n| site.package(&format!("p{n}"), "", library([format!("libgone{n}.so.1")], []), []))
}

fn over_a_large_one(site: &Site, count: usize) -> Result<()> {
    site.write("base/__init__.py", String::from_iter((0..4 * count).map(|n| format!("from . import m{n}\n"))))?;
    for n in 0..4 * count {
        let imports = (0..n.min(10)).map(|m| format!("from .m{m} import a, b, c\n"));
        site.write(&format!("base/m{n}.py"), String::from_iter(imports) + "a = b = c = 0\n")?;
    }
    (0..count).try_for_each(|n| {
        site.package(&format!("p{n}"), "import base\n", library([format!("libgone{n}.so.1")], []), [])
    })
}

fn beside_fixable(site: &Site, count: usize) -> Result<()> {
    (0..count).try_for_each(|n| site.package(&format!("p{n}"), "", library(["libstdc++.so.6".to_owned()], []), []))?;
    (0..24).try_for_each(|n| {
        let name = format!("libastray{n}.so.1");
        site.package(&format!("broken{n}"), "", library([name.clone()], []), [(format!("lib/{name}"), library([], []))])
    })
}

fn one_soname(site: &Site, count: usize) -> Result<()> {
    (0..count).try_for_each(|n| site.bundling(n, "libutil-x.so", format!("f{n}")))
}

fn openmp(site: &Site, count: usize) -> Result<()> {
    (0..count).try_for_each(|n| site.bundling(n, &format!("libomp-{n:08x}.so"), "__kmpc_fork_call".to_owned()))
}

fn plug_ins(site: &Site, count: usize) -> Result<()> {
    let source = "x = 1  # some code\n".repeat(1000);
    let plug_in = library(["libgone.so.1".to_owned()], []).to_bytes();
    let mut files = vec![site.write("kit/__init__.py", "x = 1\n")?];
    for n in 0..count {
        files.push(site.write(&format!("kit/m{n}.py"), &source)?);
        files.push(site.write(&format!("kit/plugins/libplugin{n}.so"), &plug_in)?);
    }
    venv::record(site.0, "kit", &files)
}

fn undefined_symbols(site: &Site, count: usize) -> Result<()> {
    let defined = (0..500 * count).map(|n| format!("_ZN2at7f{n:06}Ev")).collect();
    site.write(
        "big/libbig.so",
        Library { soname: Some("libbig.so".to_owned()), defined, ..library([], []) }.to_bytes(),
    )?;
    (0..count).try_for_each(|n| {
        let extension = library(["libbig.so".to_owned()], (10..50).map(|n| format!("_ZN2at3g{n}Ev")));
        site.package(&format!("p{n}"), "", Library { runpath: "$ORIGIN/../big".to_owned(), ..extension }, [])
    })
}

fn path_folders(site: &Site, count: usize) -> Result<()> {
    (0..count).try_for_each(|n| {
        let folder = site.0.join(format!("../added{n}"));
        site.write(&format!("p{n}.pth"), format!("{}\n", folder.display()))?;
        Site(&folder).package(&format!("p{n}"), "", library([format!("libgone{n}.so.1")], []), [])
    })
}

fn two_owners(site: &Site, count: usize) -> Result<()> {
    let bytes = library([], []).to_bytes();
    let files: Vec<String> =
        (0..count).map(|n| site.write(&format!("kit/lib{n}.so"), &bytes)).collect::<Result<_>>()?;
    for (name, size) in [("kit", bytes.len()), ("fork", 1)] {
        venv::record(site.0, name, &[])?;
        let lines = files.iter().map(|file| format!("{file},md5={name},{size}\n"));
        site.write(&format!("{name}-1.0.dist-info/RECORD"), String::from_iter(lines))?;
    }
    Ok(())
}

fn library(needed: impl IntoIterator<Item = String>, undefined: impl IntoIterator<Item = String>) -> Library {
    Library {
        soname: None,
        needed: needed.into_iter().collect(),
        runpath: "$ORIGIN".to_owned(),
        undefined: undefined.into_iter().collect(),
        defined: vec!["work".to_owned()],
        weak: Vec::new(),
    }
}

struct Site<'a>(&'a Path);

impl Site<'_> {
    /// Returns the path, for a RECORD.
    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<String> {
        let whole = self.0.join(path);
        whole.parent().map(fs::create_dir_all).transpose()?;
        fs::write(whole, content)?;
        Ok(path.to_owned())
    }

    /// A distribution whose import runs `code`, and then imports its extension.
    fn package(
        &self,
        name: &str,
        code: &str,
        mut extension: Library,
        libraries: impl IntoIterator<Item = (String, Library)>,
    ) -> Result<()> {
        extension.defined.push("PyInit__core".to_owned());
        let mut files = vec![self.write(&format!("{name}/__init__.py"), format!("{code}from . import _core\n"))?];
        for (path, library) in libraries.into_iter().chain([("_core.abi3.so".to_owned(), extension)]) {
            files.push(self.write(&format!("{name}/{path}"), library.to_bytes())?);
        }
        venv::record(self.0, name, &files)
    }

    /// A package whose extension needs a symbol of a library of its own.
    fn bundling(&self, n: usize, soname: &str, symbol: String) -> Result<()> {
        let bundled = Library { soname: Some(soname.to_owned()), defined: vec![symbol.clone()], ..library([], []) };
        self.package(&format!("p{n}"), "", library([soname.to_owned()], [symbol]), [(soname.to_owned(), bundled)])
    }
}
