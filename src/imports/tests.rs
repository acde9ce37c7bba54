//! Follows each row of `testdata/imports.toml` against a loader that only takes notes.

use std::fs;

use serde::Deserialize;

use super::{Evaluator, Exception, Extent, Loader, Pattern, Reply, Request, Requester, World};
use crate::target::{Options, Root, Target};

#[derive(Deserialize)]
struct Table {
    row: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    name: String,
    code: String,
    loads: String,
}

/// A library loads unless its name has `gone` in it.
#[derive(Default)]
struct Notes {
    loads: Vec<String>,
    others: Vec<String>,
}

impl Loader for Notes {
    fn load(&mut self, request: &Request, _: &Requester) -> Reply {
        let other = match request {
            Request::Library { name, .. } => {
                self.loads.push(name.to_owned());
                let refusal = name.contains("gone").then(|| Exception { class: "OSError", message: name.to_owned() });
                return Reply { loads: self.loads.len() - 1..self.loads.len(), refusal, ..Reply::default() };
            }
            Request::Match(Pattern::Library(name)) => format!("<{}>", name.replace('\0', "*")),
            Request::Unresolved(Pattern::Module(_)) | Request::Skipped { may_open: false, .. } => {
                "<imports>".to_owned()
            }
            Request::Unresolved(Pattern::Anything) | Request::Skipped { may_open: true, .. } => "<loads>".to_owned(),
            Request::Restart => "<restart>".to_owned(),
            _ => return Reply::default(),
        };
        self.others.push(other);
        Reply::default()
    }

    fn defines(&self, _: Option<usize>, _: &str) -> Option<bool> {
        None
    }

    fn is_built_in(&self, _: &str) -> Option<bool> {
        None
    }

    fn begin(&mut self, _: &str) {}
}

/// The loads of an import, in the notation of the table.
fn follow(world: World, module: &str) -> String {
    let mut evaluator = Evaluator::new(world, Extent::Packages, Notes::default());
    let outcome = evaluator.import(module);
    let sure: Vec<usize> = evaluator.sequence().sure().collect();
    let mut words = Vec::new();
    for (index, name) in evaluator.loader.loads.iter().enumerate() {
        let doubt = if sure.contains(&index) { "" } else { "?" };
        let end = if outcome.uncaught.contains(&index) { "!" } else { "" };
        words.push(format!("{name}{doubt}{end}"));
    }
    words.extend(evaluator.loader.others);
    crate::text::distinct(words).join(" ")
}

#[test]
fn each_source_makes_its_loads() {
    let table: Table = toml::from_str(include_str!("../../testdata/imports.toml")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let site = folder.path().join("site-packages");
    fs::create_dir_all(site.join("rows-1.dist-info")).unwrap();
    for (number, row) in table.row.iter().enumerate() {
        let prelude = "import ctypes, os, sys\nfrom ctypes import CDLL as load\nunknown = os.getpid()";
        fs::write(site.join(format!("row{number}.py")), format!("{prelude}\n{}\n", row.code)).unwrap();
    }
    let wrong = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, || {
            let options = Options { python: Some("/usr/bin/python3".into()), ..Options::default() };
            let environment = Target::open(&Root::open(&options).unwrap(), &site, &options).unwrap().read();
            let world = World {
                files: &environment.files,
                machine: &environment.machine,
                python: environment.interpreter.as_ref().expect("install the Debian package python3"),
                finder: &environment.finder,
                sources: &Default::default(),
            };
            let mut wrong = Vec::new();
            for (number, row) in table.row.iter().enumerate() {
                let loads = follow(world, &format!("row{number}"));
                if loads != row.loads {
                    wrong.push(format!("{}: expected `{}`, got `{loads}`", row.name, row.loads));
                }
            }
            wrong
        });
        thread.unwrap().join().unwrap()
    });
    assert!(table.row.len() > 30 && wrong.is_empty(), "{wrong:#?}");
}
