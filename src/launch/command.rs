//! Follows a command line through wrappers, shells and scripts, to the program that it ends in.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::shell_state::{Script, Shell, Start};
use super::{Launch, is_known};
use crate::files::{Files, Gap};
use crate::{knowledge, text};

/// How many wrappers and scripts may hand over to one another.
const MOST_HANDOVERS: usize = 16;
/// The kernel reads no more of a `#!` line.
const LONGEST_FIRST_LINE: u64 = 256;

impl Launch {
    /// The launch that a shell script ends in, when it is started without arguments.
    pub fn of_script(&self, files: &Files, script: &Path) -> Self {
        self.clone().following(files, vec![script.to_string_lossy().into_owned()], script)
    }

    /// `origin` is the file that has the command.
    pub(super) fn following(mut self, files: &Files, mut words: Vec<String>, origin: &Path) -> Self {
        for _ in 0..MOST_HANDOVERS {
            match self.hand_over(files, &words, origin) {
                Some(next) => words = next,
                None => return self,
            }
        }
        self.gaps.push(Gap::new(origin, format!("it goes through over {MOST_HANDOVERS} scripts and wrappers")));
        self
    }

    /// The command that this one starts in its place. `None` once the program is found, or cannot be.
    fn hand_over(&mut self, files: &Files, words: &[String], origin: &Path) -> Option<Vec<String>> {
        let facts = &knowledge::launch().commands;
        let (first, arguments) = words.split_first()?;
        let name = text::file_name(first.as_ref()).into_owned();
        let runs = arguments.first().is_some_and(|word| word == "run");
        if facts.wrappers.contains(&name) {
            return Some(self.after_options(arguments, origin));
        } else if facts.user_switchers.contains(&name) {
            return Some(arguments.get(1..)?.to_vec());
        } else if facts.shells.contains(&name) {
            return self.through_shell(files, arguments, origin);
        } else if facts.conda.contains(&name) && runs {
            return Some(self.through_conda(files, &arguments[1..], origin));
        } else if facts.project_runners.contains(&name) && runs {
            let bin = self.path(".venv/bin").filter(|bin| files.is_folder(bin));
            bin.inspect(|bin| self.put_first_on_path(bin, origin));
            return Some(self.after_options(&arguments[1..], origin));
        }
        let Some(path) = self.locate(files, first).filter(|path| files.is_file(path)) else {
            self.note_absence(files, first, origin);
            return None;
        };
        if let Some(denial) = files.denial(&path) {
            self.failure = Some(denial.to_string());
            return None;
        }
        match first_line(files, &path) {
            Some(interpreter) => {
                if let Some(absent) = interpreter
                    .first()
                    .filter(|word| !is_shell(word) && word.contains("python") && !files.is_file(word.as_ref()))
                {
                    let cause = files
                        .denial(absent.as_ref())
                        .map_or("which does not exist".to_owned(), |denial| format!("and {denial}"));
                    self.failure = Some(format!("{} needs the interpreter {absent}, {cause}", path.display()));
                    return None;
                }
                Some([&interpreter[..], &[path.to_string_lossy().into_owned()], arguments].concat())
            }
            None => {
                self.program = Some(path);
                self.arguments = arguments.to_vec();
                None
            }
        }
    }

    /// A file may be mounted when the process starts, but a link that leads nowhere is broken.
    fn note_absence(&mut self, files: &Files, word: &str, origin: &Path) {
        let path = self.path(word).filter(|_| word.contains('/'));
        if let Some(denial) = path.as_ref().and_then(|path| files.denial(path)) {
            self.failure = Some(denial.to_string());
            return;
        }
        let is_listed = |path: &PathBuf| {
            let names = path.parent().and_then(|folder| files.list(folder).ok()).unwrap_or_default();
            names.iter().any(|name| Some(name.as_os_str()) == path.file_name())
        };
        match path.filter(is_listed) {
            Some(path) => self.failure = Some(format!("{} leads to no file", path.display())),
            None if is_known(word) => self.gaps.push(Gap::new(origin, format!("it starts {word}, which is not found"))),
            None => self.gaps.push(Gap::new(origin, "the program that it starts is not known")),
        }
    }

    /// The command after a wrapper's options and assignments, which are carried out.
    fn after_options(&mut self, mut words: &[String], origin: &Path) -> Vec<String> {
        while let [word, rest @ ..] = words {
            words = match (word.split_once('='), rest) {
                (_, [name, rest @ ..]) if word == "-u" => {
                    self.export(name, None, origin);
                    rest
                }
                _ if word.starts_with('-') => rest,
                (Some((name, value)), _) => {
                    self.export(name, Some(value.to_owned()), origin);
                    rest
                }
                (None, _) => break,
            };
        }
        words.to_vec()
    }

    fn through_conda(&mut self, files: &Files, words: &[String], origin: &Path) -> Vec<String> {
        let naming = words.iter().position(|word| ["-n", "--name", "-p", "--prefix"].contains(&word.as_str()));
        let environment = naming.and_then(|place| words.get(place + 1));
        let mut shell = Shell::new(files, self, origin, &[]);
        shell.conda_activate(environment.map(String::as_str));
        *self = shell.state.launch;
        self.gaps.append(&mut shell.gaps);
        self.after_options(words.get(naming.map_or(0, |place| place + 2)..).unwrap_or_default(), origin)
    }

    /// `arguments` are the shell's own. One with neither a script nor `-c` waits for its user, and starts nothing.
    fn through_shell(&mut self, files: &Files, arguments: &[String], origin: &Path) -> Option<Vec<String>> {
        let is_option = |word: &&String| word.starts_with('-') || *word == "pipefail";
        let (options, operands) = arguments.split_at(arguments.iter().take_while(is_option).count());
        let has = |letter: char| {
            options.iter().any(|option| !option.starts_with("--") && option.starts_with('-') && option.contains(letter))
        };
        let (first, rest) = operands.split_first()?;
        let path = if has('c') { Some(origin.to_owned()) } else { self.path(first) };
        let Some(path) = path.filter(|path| has('c') || files.is_file(path)) else {
            self.note_absence(files, first, origin);
            return None;
        };
        let mut shell = Shell::new(files, self, &path, if has('c') { rest.get(1..).unwrap_or_default() } else { rest });
        if has('l') || options.iter().any(|option| option == "--login") {
            shell.read_profile();
        }
        if has('c') {
            shell.script = Rc::new(Script { path: path.clone(), text: first.clone() });
            shell.run_text(first);
        } else {
            shell.source(&path);
        }
        let start = main_start(files, std::mem::take(&mut shell.starts));
        let words = start.as_ref().map(|start| start.words.clone());
        *self = start.map_or(shell.state.launch, |start| start.launch);
        self.variables.values_mut().filter(|variable| !variable.is_exported).for_each(|variable| variable.value = None);
        self.gaps.append(&mut shell.gaps);
        self.sources.extend((!has('c')).then(|| files.relative(&path).unwrap_or(&path).display().to_string()));
        words
    }
}

impl Shell<'_> {
    fn read_profile(&mut self) {
        self.source("/etc/profile".as_ref());
        let home = PathBuf::from(self.named("HOME").unwrap_or_default());
        let mut own = [".bash_profile", ".bash_login", ".profile"].into_iter().map(|name| home.join(name));
        if let Some(path) = own.find(|path| self.files.is_file(path)) {
            self.source(&path);
        }
        self.starts.clear();
    }
}

/// The program that a script is there to start: that of its last `exec`, or else the last that is not one of the
/// system's tools. Where several ways start it, it has what they all agree on.
fn main_start(files: &Files, mut starts: Vec<Start>) -> Option<Start> {
    let is_tool = |start: &Start| {
        let word = start.words.first().map(String::as_str).unwrap_or_default();
        let commands = &knowledge::launch().commands;
        let name = text::file_name(word.as_ref()).into_owned();
        let is_system =
            |path: PathBuf| knowledge::programs().places.system.iter().any(|folder| path.starts_with(folder));
        !name.starts_with("python")
            && !commands.wrappers.contains(&name)
            && !commands.shells.contains(&name)
            && start.launch.locate(files, word).is_none_or(is_system)
    };
    let place =
        starts.iter().rposition(|start| start.is_exec).or_else(|| starts.iter().rposition(|start| !is_tool(start)))?;
    let mut main = starts.remove(place);
    for other in starts.iter().filter(|other| other.is_exec && other.words.first() == main.words.first()) {
        main.launch.join(&other.launch);
    }
    Some(main)
}

/// The words of a script's `#!` line.
fn first_line(files: &Files, path: &Path) -> Option<Vec<String>> {
    let content = files.file(path).ok()?;
    let start = content.open().ok()?.read(0, content.size.min(LONGEST_FIRST_LINE) as usize).ok()?;
    let line = text::decode(start.strip_prefix(b"#!")?);
    Some(line.lines().next()?.split_whitespace().map(str::to_owned).collect())
}

fn is_shell(word: &str) -> bool {
    knowledge::launch().commands.shells.iter().any(|shell| *shell == text::file_name(word.as_ref()))
}

pub fn is_shell_script(files: &Files, path: &Path) -> bool {
    first_line(files, path).is_some_and(|words| words.iter().take(3).any(|word| is_shell(word)))
}
