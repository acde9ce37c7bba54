//! The program that an image starts, and the tree that it belongs to.

use std::path::{Path, PathBuf};

use super::discover;
use super::root::Root;
use crate::elf::Store;
use crate::files::Files;
use crate::python::interpreter;
use crate::{knowledge, text};

/// The real path of the dynamically linked program that an image's command starts, unless that is Python or a shell.
pub(super) fn program(root: &Root) -> Option<PathBuf> {
    let name = first_word(&root.files.image()?.command)?;
    let path = match name.contains('/') {
        true => root.files.absolute(name.as_ref()),
        false => on_path(root, &name)?,
    };
    let file = Store::default().open(&root.files, &path).ok()?;
    let is_program = file.is_program && file.interpreter.is_some();
    root.files.real_path(&path).filter(|_| is_program && !interpreter::is_interpreter_name(&text::file_name(&path)))
}

pub(super) fn on_path(root: &Root, name: &str) -> Option<PathBuf> {
    let mut paths = discover::search_path(root).into_iter().map(|folder| folder.join(name));
    paths.find(|path| root.files.is_file(path))
}

/// The first word that is no wrapper, such as `tini --` or the `sh -c` of a Dockerfile's shell form.
fn first_word(command: &[String]) -> Option<String> {
    let facts = &knowledge::programs().commands;
    let is_among = |names: &[String], word: &str| names.iter().any(|name| *name == text::file_name(word.as_ref()));
    let words: Vec<&str> = match command {
        [shell, option, line, ..] if is_among(&facts.shells, shell) && option == "-c" => {
            line.split_whitespace().collect()
        }
        _ => command.iter().map(String::as_str).collect(),
    };
    let is_prefix = |word: &&str| is_among(&facts.wrappers, word) || word.starts_with('-') || word.contains('=');
    let word = words.into_iter().find(|word| !is_prefix(word))?;
    (!is_among(&facts.shells, word)).then(|| word.to_owned())
}

/// The folder in which a program was installed with its libraries, unless other software shares it.
pub(super) fn tree_of<'p>(files: &Files, program: &'p Path) -> Option<&'p Path> {
    let places = &knowledge::programs().places;
    let folder = program.parent()?;
    let tree = if folder.ends_with("bin") || folder.ends_with("sbin") { folder.parent()? } else { folder };
    let is_shared = places.shared.iter().chain(&places.system).any(|shared| shared == tree);
    (!is_shared && !files.is_folder(&tree.join(&places.prefix_mark))).then_some(tree)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_program_comes_after_shells_and_wrappers() {
        let commands = [
            ("/app/serve|--port|80", Some("/app/serve")),
            ("/bin/sh|-c|exec serve --port 80", Some("serve")),
            ("/usr/bin/tini|-g|--|env|A=1|./serve", Some("./serve")),
            ("bash", None),
            ("/bin/sh|start.sh", None),
        ];
        for (command, program) in commands {
            let words: Vec<String> = command.split('|').map(str::to_owned).collect();
            assert_eq!(super::first_word(&words).as_deref(), program, "{command}");
        }
    }
}
