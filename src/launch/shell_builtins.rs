//! The simple commands of a shell script: assignments, the builtins that change a launch, and the few programs with
//! which a script finds its own folder. Any other program is only noted, with what it would inherit.

use std::path::{Component, Path, PathBuf};

use brush_parser::ast::{
    Assignment, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item, IoFileRedirectKind, IoRedirect,
    SimpleCommand,
};

use super::shell_state::{Flow, Shell, Start};
use super::{UNKNOWN, is_known};
use crate::{knowledge, text};

const SUCCESS: Flow = Flow::Next(Some(true));
const FAILURE: Flow = Flow::Next(Some(false));
/// These take assignments as their arguments, which are not split into fields.
const DECLARATIONS: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];
/// These builtins change nothing that a program inherits.
const WITHOUT_EFFECT: [&str; 11] =
    ["alias", "unalias", "hash", "shopt", "trap", "ulimit", "umask", "wait", "type", "getopts", "complete"];

impl Shell<'_> {
    pub fn simple(&mut self, command: &SimpleCommand) -> Flow {
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
        let mut words = command.word_or_name.as_ref().map(|word| self.fields(&word.value)).unwrap_or_default();
        let declares = words.first().is_some_and(|name| DECLARATIONS.contains(&name.as_str()));
        for item in suffix.clone() {
            match item {
                Item::AssignmentWord(assignment, _) if declares => {
                    let (name, value) = self.assigned(assignment);
                    words.push(format!("{name}={value}"));
                }
                Item::Word(word) | Item::AssignmentWord(_, word) => words.extend(self.fields(&word.value)),
                Item::ProcessSubstitution(..) => words.push(UNKNOWN.to_string()),
                Item::IoRedirect(_) => {}
            }
        }
        // An assignment before a command holds for that command alone.
        let mut earlier = Vec::new();
        for item in prefix.clone() {
            let Item::AssignmentWord(assignment, _) = item else { continue };
            let (name, value) = self.assigned(assignment);
            if words.is_empty() {
                self.assign(&name, Some(value));
            } else {
                earlier.push((name.clone(), self.state.launch.variables.get(&name).cloned()));
                self.state.launch.export(&name, Some(value), &self.script.path);
            }
        }
        let printed = self.output.len();
        let flow = match &words[..] {
            [] => Flow::Next((!command.to_string().contains(['(', '`'])).then_some(true)),
            [name, ..] if name == "eval" => self.eval(&words[1..].join(" "), &command.to_string()),
            [name, ..] if self.functions.contains_key(name) && !is_conda(name) => self.call_function(&words),
            _ => self.builtin(&words),
        };
        if prefix.chain(suffix).any(redirects_output) {
            self.output.truncate(printed);
        }
        self.restore(earlier);
        flow
    }

    /// An array is kept as its items with spaces between them.
    fn assigned(&mut self, assignment: &Assignment) -> (String, String) {
        let (name, value) = match (&assignment.name, &assignment.value) {
            (AssignmentName::ArrayElementName(name, _), _) => (name, UNKNOWN.to_string()),
            (AssignmentName::VariableName(name), AssignmentValue::Scalar(word)) => (name, self.text(&word.value)),
            (AssignmentName::VariableName(name), AssignmentValue::Array(items)) => {
                let items: Vec<String> = items.iter().flat_map(|(_, word)| self.fields(&word.value)).collect();
                (name, format!(" {}", items.join(" ")))
            }
        };
        let earlier = if assignment.append { self.named(name).unwrap_or_default() } else { String::new() };
        (name.clone(), earlier + &value)
    }

    fn restore(&mut self, variables: Vec<(String, Option<super::Variable>)>) {
        for (name, variable) in variables.into_iter().rev() {
            match variable {
                Some(variable) => self.state.launch.variables.insert(name, variable),
                None => self.state.launch.variables.remove(&name),
            };
        }
    }

    fn call_function(&mut self, words: &[String]) -> Flow {
        let Some((body, script)) = self.functions.get(&words[0]).cloned() else { return FAILURE };
        let arguments = std::mem::replace(&mut self.state.arguments, words[1..].to_vec());
        let first_local = self.locals.len();
        let flow = self.call(script, |shell| shell.compound(&body.0));
        let locals = self.locals.split_off(first_local);
        self.restore(locals);
        self.state.arguments = arguments;
        flow
    }

    fn builtin(&mut self, words: &[String]) -> Flow {
        let all: Vec<&str> = words.iter().map(String::as_str).collect();
        let [name, arguments @ ..] = &all[..] else { return SUCCESS };
        let operands: Vec<&str> = arguments.iter().copied().filter(|word| !word.starts_with('-')).collect();
        match (*name, arguments) {
            (":" | "true", _) => SUCCESS,
            ("false", _) => FAILURE,
            ("test", condition) | ("[", [condition @ .., "]"]) => Flow::Next(self.test(condition)),
            ("exit", _) => Flow::Exit,
            ("return", status) => Flow::Return(status.first().filter(|code| is_known(code)).map(|code| *code == "0")),
            ("break", _) => Flow::Break,
            ("continue", _) => Flow::Continue,
            ("exec", []) => SUCCESS,
            ("exec", ["-a", _, ..]) => self.start(&words[3..], true),
            ("exec", _) => self.start(&words[1..], true),
            ("command" | "which", [.., wanted]) if *name == "which" || arguments[0] == "-v" => {
                self.print_program(wanted)
            }
            ("command" | "builtin", _) => self.builtin(&words[1..]),
            ("source" | ".", ["activate", rest @ ..]) => self.conda_activate(rest.first().copied()),
            ("source" | ".", [file, ..]) => self.source_word(file, &words[2..]),
            (_, ["activate", rest @ ..]) if is_conda(name) => self.conda_activate(rest.last().copied()),
            ("cd" | "pushd", _) => self.change_folder(operands.first().copied(), arguments.contains(&"-P")),
            ("popd", _) => self.change_folder(None, false),
            ("set", _) => self.set(arguments),
            ("shift", count) => self.shift(count.first().map_or(Some(1), |count| count.parse().ok())),
            ("unset", ["-f", ..]) => SUCCESS,
            ("unset", _) => self.assign_each(&operands, None),
            ("read" | "mapfile" | "readarray", _) => self.assign_each(&operands, Some(UNKNOWN.to_string())),
            ("printf", ["-v", variable, ..]) => self.assign_each(&[variable], Some(UNKNOWN.to_string())),
            _ if DECLARATIONS.contains(name) => self.declare(name, arguments),
            _ if WITHOUT_EFFECT.contains(name) => Flow::Next(None),
            _ => match self.printed_by(&text::file_name(name.as_ref()), arguments, &operands) {
                Some(output) => {
                    self.output += &output;
                    Flow::Next(is_known(&output).then_some(true))
                }
                None => self.start(words, false),
            },
        }
    }

    /// What one of the programs that only print would print. `None` for any other program.
    fn printed_by(&self, program: &str, arguments: &[&str], operands: &[&str]) -> Option<String> {
        let launch = &self.state.launch;
        let real = |spelled: &str| Some(self.files.real_path(&launch.path(spelled)?)?.to_string_lossy().into_owned());
        let line = match (program, arguments, operands) {
            ("echo", _, _) if arguments == operands => Some(operands.join(" ")),
            ("printf", ["%s" | "%s\\n", text], _) => Some((*text).to_owned()),
            ("pwd", ["-P"], _) => real("."),
            ("pwd", _, _) => self.named("PWD"),
            ("dirname", _, [path]) if is_known(path) => Some(dirname(path)),
            ("basename", _, [path]) if is_known(path) => Some(text::file_name(path.as_ref()).into_owned()),
            ("realpath", [path] | ["--" | "-e" | "-m", path], _) => real(path),
            ("readlink", [option, ..], [path]) if option.starts_with('-') && option.contains(['f', 'e', 'm']) => {
                real(path)
            }
            // A script that reads one link at a time arrives where the whole way leads.
            ("readlink", _, [path]) => real(path).filter(|_| self.test(&["-L", path]) == Some(true)),
            ("echo" | "printf" | "dirname" | "basename" | "realpath" | "readlink", ..) => None,
            _ => return None,
        };
        Some(line.unwrap_or_else(|| UNKNOWN.to_string()) + "\n")
    }

    fn print_program(&mut self, name: &str) -> Flow {
        match self.state.launch.locate(self.files, name).filter(|path| self.files.is_file(path)) {
            Some(path) => {
                self.output += &path.to_string_lossy();
                SUCCESS
            }
            // It may be a builtin, or be mounted when a container starts.
            None => {
                self.output.push(UNKNOWN);
                Flow::Next(None)
            }
        }
    }

    fn start(&mut self, words: &[String], is_exec: bool) -> Flow {
        self.starts.push(Start { words: words.to_vec(), launch: self.state.launch.clone(), is_exec });
        self.output.push(UNKNOWN);
        if is_exec { Flow::Exit } else { Flow::Next(None) }
    }

    /// `spelled` is the command as the script has it.
    fn eval(&mut self, code: &str, spelled: &str) -> Flow {
        if is_known(code) {
            return self.run_text(code);
        }
        // conda's hook only defines the command with which environments are activated.
        let is_hook = spelled.contains("hook")
            && knowledge::launch().commands.conda.iter().any(|name| spelled.contains(name))
            || spelled.contains("__conda_setup");
        if code.starts_with(UNKNOWN) && spelled.contains(['(', '`']) && !is_hook {
            self.skip_unknown_code();
        } else if !is_hook {
            self.skip_read_assignments();
        }
        Flow::Next(None)
    }

    fn source_word(&mut self, word: &str, arguments: &[String]) -> Flow {
        let launch = &self.state.launch;
        if let Some(path) = launch.path(word) {
            if path.ends_with("bin/activate")
                && path.ancestors().nth(2).is_some_and(|root| self.files.is_conda_prefix(root))
            {
                let root = path.ancestors().nth(2).map(|root| root.to_string_lossy().into_owned());
                return self.conda_activate(arguments.first().map(String::as_str).or(root.as_deref()));
            }
            let own = (!arguments.is_empty()).then(|| std::mem::replace(&mut self.state.arguments, arguments.to_vec()));
            let flow = self.source(&path);
            self.state.arguments = own.unwrap_or_else(|| self.state.arguments.clone());
            return flow;
        }
        // If the folder is known, it may be any file of that.
        let folder = word.split(UNKNOWN).next().and_then(|known| known.rsplit_once('/'));
        let folder = folder.and_then(|(folder, _)| launch.path(folder));
        match folder.and_then(|folder| Some((self.files.list(&folder).ok()?, folder))) {
            Some((names, folder)) => {
                for name in names {
                    self.skip_file(&folder.join(name));
                }
            }
            None => self.skip_unknown_code(),
        }
        Flow::Next(None)
    }

    fn change_folder(&mut self, spelled: Option<&str>, is_physical: bool) -> Flow {
        let Some(path) = spelled.and_then(|spelled| self.state.launch.path(spelled)) else {
            self.state.launch.folder = None;
            return Flow::Next(None);
        };
        let path = if is_physical { self.files.real_path(&path).unwrap_or(path) } else { without_dots(&path) };
        if !self.files.is_folder(&path) {
            return FAILURE;
        }
        self.state.launch.folder = Some(path);
        SUCCESS
    }

    fn set(&mut self, arguments: &[&str]) -> Flow {
        let mut rest = arguments;
        while let [option, after @ ..] = rest
            && option.starts_with(['-', '+'])
            && *option != "--"
        {
            let named = after.first().filter(|_| option.ends_with('o'));
            if option.contains('a') || named == Some(&"allexport") {
                self.state.exports_all = option.starts_with('-');
            }
            rest = &after[usize::from(named.is_some())..];
        }
        if !rest.is_empty() {
            self.state.arguments =
                rest.strip_prefix(&["--"]).unwrap_or(rest).iter().map(|&word| word.to_owned()).collect();
        }
        SUCCESS
    }

    fn shift(&mut self, count: Option<usize>) -> Flow {
        let arguments = &mut self.state.arguments;
        match count.filter(|_| arguments.iter().all(|argument| is_known(argument))) {
            Some(count) if count > arguments.len() => return FAILURE,
            Some(count) => drop(arguments.drain(..count)),
            None => *arguments = vec![UNKNOWN.to_string()],
        }
        SUCCESS
    }

    fn assign_each(&mut self, names: &[&str], value: Option<String>) -> Flow {
        for name in names {
            self.assign(name, value.clone());
        }
        Flow::Next(value.is_none().then_some(true))
    }

    fn declare(&mut self, builtin: &str, arguments: &[&str]) -> Flow {
        let (options, operands): (Vec<&str>, Vec<&str>) = arguments.iter().partition(|word| word.starts_with('-'));
        let exports = builtin == "export" || options.iter().any(|option| option.contains('x'));
        for operand in operands {
            let (name, value) = operand.split_once('=').map_or((operand, None), |(name, value)| (name, Some(value)));
            if !is_known(name) {
                self.skip_read_assignments();
                continue;
            }
            if builtin == "local" {
                self.locals.push((name.to_owned(), self.state.launch.variables.get(name).cloned()));
            }
            if value.is_some() || builtin == "local" {
                self.assign(name, value.map(str::to_owned));
            }
            if exports {
                let value = self.state.launch.variable(name).map(str::to_owned);
                self.state.launch.export(name, value, &self.script.path);
            }
        }
        SUCCESS
    }
}

fn is_conda(name: &str) -> bool {
    knowledge::launch().commands.conda.iter().any(|known| known == name)
}

fn redirects_output(item: &Item) -> bool {
    use IoFileRedirectKind::{Append, Clobber, DuplicateOutput, Write};
    match item {
        Item::IoRedirect(IoRedirect::File(None | Some(1), Write | Append | Clobber | DuplicateOutput, _)) => true,
        Item::IoRedirect(redirect) => matches!(redirect, IoRedirect::OutputAndError(..)),
        _ => false,
    }
}

fn dirname(path: &str) -> String {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) => "/".to_owned(),
        Some((folder, _)) => folder.to_owned(),
        None => if path.starts_with('/') { "/" } else { "." }.to_owned(),
    }
}

/// `cd` takes `..` to undo the component before it, even if that is a link.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}
