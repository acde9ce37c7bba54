//! Follows the control flow of a shell script: lists, branches, loops, functions and sourced files.

use std::path::Path;
use std::rc::Rc;

use brush_parser::ast::{
    AndOr, AndOrList, CaseClauseCommand, CaseItem, Command, CompoundCommand, CompoundList, ElseClause,
    ForClauseCommand, Pipeline, Program, SeparatorOperator,
};
use brush_parser::{Parser, ParserOptions};

use super::shell_state::{Flow, LARGEST_SCRIPT, Script, Shell, ShellState, Status};
use super::{UNKNOWN, is_known};
use crate::files::{self, Gap};

/// Past each of these bounds, code is skipped. Launchers and activation scripts are far below them.
const MOST_STEPS: usize = 20_000;
const DEEPEST: usize = 64;
const MOST_ROUNDS: usize = 64;
/// The parser's time doubles with each bracket that is opened inside another.
const MOST_OPEN_BRACKETS: usize = 12;

impl Shell<'_> {
    /// Follows a file, as `source` does.
    pub fn source(&mut self, path: &Path) -> Flow {
        let text = match self.files.read_text_within(path, LARGEST_SCRIPT) {
            Ok(text) => text,
            Err(error) if Gap::unless_absent(path, &error).is_none() => return Flow::Next(Some(false)),
            Err(error) => {
                self.gaps.push(Gap::new(path, files::cause(&error)));
                self.skip_unknown_code();
                return Flow::Next(None);
            }
        };
        let script = Rc::new(Script { path: path.to_owned(), text });
        self.call(script.clone(), |shell| shell.run_text(&script.text))
    }

    /// Follows the body of a file or a function, from which `return` leads here.
    pub fn call(&mut self, script: Rc<Script>, body: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let outer = std::mem::replace(&mut self.script, script);
        let earlier = std::mem::take(&mut self.returned);
        let flow = body(self);
        let returned = std::mem::replace(&mut self.returned, earlier);
        self.script = outer;
        match flow {
            _ if !returned.is_empty() => self.resume(flow, returned),
            Flow::Return(status) => Flow::Next(status),
            flow => flow,
        }
    }

    /// Goes on with the ways that have left early, and with the present one unless that has ended.
    fn resume(&mut self, flow: Flow, mut early: Vec<ShellState>) -> Flow {
        if let Some(state) = early.pop_if(|_| flow == Flow::Exit) {
            self.state = state;
        }
        self.join(early);
        Flow::Next(None)
    }

    pub fn run_text(&mut self, text: &str) -> Flow {
        match parse(text) {
            Some(program) => self.in_turn(&program.complete_commands, Self::list),
            None => {
                self.skip(text);
                if text.lines().map(str::trim_start).any(|line| line.starts_with("source ") || line.starts_with(". ")) {
                    self.skip_unknown_code();
                }
                self.output.push(UNKNOWN);
                Flow::Next(None)
            }
        }
    }

    /// Runs something in a subshell, and gives its status and what it prints.
    pub fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Flow) -> (Status, String) {
        let state = self.state.clone();
        let output = std::mem::take(&mut self.output);
        let earlier = (self.starts.len(), self.returned.len(), self.broken.len());
        let status = if let Flow::Next(status) = body(self) { status } else { None };
        self.starts.truncate(earlier.0);
        self.returned.truncate(earlier.1);
        self.broken.truncate(earlier.2);
        self.state = state;
        (status, std::mem::replace(&mut self.output, output))
    }

    fn in_turn<T>(&mut self, items: &[T], run: impl Fn(&mut Self, &T) -> Flow) -> Flow {
        let mut flow = Flow::Next(Some(true));
        for item in items {
            flow = run(self, item);
            if !matches!(flow, Flow::Next(_)) {
                break;
            }
        }
        flow
    }

    fn list(&mut self, list: &CompoundList) -> Flow {
        self.in_turn(&list.0, |shell, item| match item.1 {
            SeparatorOperator::Sequence => shell.and_or(&item.0),
            // A job in the background changes nothing here, and may be the program that the script waits for.
            SeparatorOperator::Async => {
                let state = shell.state.clone();
                shell.and_or(&item.0);
                shell.state = state;
                Flow::Next(Some(true))
            }
        })
    }

    fn and_or(&mut self, list: &AndOrList) -> Flow {
        let mut flow = self.pipeline(&list.first);
        for next in &list.additional {
            let Flow::Next(status) = flow else { break };
            flow = match next {
                AndOr::And(pipeline) => {
                    self.branch(status, |shell| shell.pipeline(pipeline), |_| Flow::Next(Some(false)))
                }
                AndOr::Or(pipeline) => {
                    self.branch(status, |_| Flow::Next(Some(true)), |shell| shell.pipeline(pipeline))
                }
            };
        }
        flow
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Flow {
        let flow = match &pipeline.seq[..] {
            [command] => self.command(command),
            // Each part has a subshell. The first may be the program, with its output piped to a log.
            parts => {
                let state = self.state.clone();
                parts.first().map(|command| self.command(command));
                self.state = state;
                self.output = UNKNOWN.to_string();
                Flow::Next(None)
            }
        };
        match flow {
            Flow::Next(status) if pipeline.bang => Flow::Next(status.map(|succeeded| !succeeded)),
            flow => flow,
        }
    }

    fn command(&mut self, command: &Command) -> Flow {
        self.steps += 1;
        if self.steps > MOST_STEPS || self.depth >= DEEPEST {
            let script = self.script.clone();
            self.skip(&script.text);
            self.gaps.push(Gap::new(&script.path, "it is too long or too deeply nested to be followed to its end"));
            return Flow::Exit;
        }
        self.depth += 1;
        let flow = match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, _) => self.compound(compound),
            Command::ExtendedTest(test, _) => Flow::Next(self.extended_test(&test.expr)),
            Command::Function(function) => {
                self.functions
                    .insert(function.fname.value.clone(), (Rc::new(function.body.clone()), self.script.clone()));
                Flow::Next(Some(true))
            }
        };
        self.depth -= 1;
        flow
    }

    pub fn compound(&mut self, compound: &CompoundCommand) -> Flow {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(inner) => {
                let (status, output) = self.subshell(|shell| shell.list(&inner.list));
                self.output += &output;
                Flow::Next(status)
            }
            CompoundCommand::IfClause(clause) => {
                self.conditional(&clause.condition, &clause.then, clause.elses.as_deref().unwrap_or_default())
            }
            CompoundCommand::CaseClause(clause) => self.case(clause),
            CompoundCommand::ForClause(clause) => self.for_loop(clause),
            CompoundCommand::WhileClause(clause) => self.while_loop(&clause.0, true, &clause.1.list),
            CompoundCommand::UntilClause(clause) => self.while_loop(&clause.0, false, &clause.1.list),
            CompoundCommand::ArithmeticForClause(clause) => self.looping(|shell| shell.perhaps(&clause.body.list)),
            CompoundCommand::Arithmetic(_) | CompoundCommand::Coprocess(_) => Flow::Next(None),
        }
    }

    fn conditional(&mut self, condition: &CompoundList, then: &CompoundList, elses: &[ElseClause]) -> Flow {
        let flow = self.list(condition);
        let Flow::Next(status) = flow else { return flow };
        let otherwise = |shell: &mut Self| match elses {
            [] => Flow::Next(Some(true)),
            [ElseClause { condition: Some(condition), body }, rest @ ..] => shell.conditional(condition, body, rest),
            [ElseClause { condition: None, body }, ..] => shell.list(body),
        };
        self.branch(status, |shell| shell.list(then), otherwise)
    }

    fn case(&mut self, clause: &CaseClauseCommand) -> Flow {
        let value = self.text(&clause.value.value);
        self.case_items(&value, &clause.cases)
    }

    fn case_items(&mut self, value: &str, items: &[CaseItem]) -> Flow {
        let [item, rest @ ..] = items else { return Flow::Next(Some(true)) };
        let fits: Vec<Status> = item.patterns.iter().map(|pattern| self.matches(value, &pattern.value)).collect();
        let status =
            if fits.contains(&Some(true)) { Some(true) } else { fits.iter().all(Option::is_some).then_some(false) };
        let body = |shell: &mut Self| item.cmd.as_ref().map_or(Flow::Next(Some(true)), |list| shell.list(list));
        self.branch(status, body, |shell| shell.case_items(value, rest))
    }

    fn for_loop(&mut self, clause: &ForClauseCommand) -> Flow {
        let values = match &clause.values {
            Some(words) => words.iter().flat_map(|word| self.fields(&word.value)).collect(),
            None => self.state.arguments.clone(),
        };
        self.looping(|shell| {
            for value in values {
                shell.assign(&clause.variable_name, Some(value.clone()));
                // A word that is not known may stand for none, or for many.
                let flow =
                    if is_known(&value) { shell.list(&clause.body.list) } else { shell.perhaps(&clause.body.list) };
                if !matches!(flow, Flow::Next(_) | Flow::Continue) {
                    return flow;
                }
            }
            Flow::Next(None)
        })
    }

    fn while_loop(&mut self, condition: &CompoundList, wanted: bool, body: &CompoundList) -> Flow {
        self.looping(|shell| {
            for _ in 0..MOST_ROUNDS {
                let flow = match shell.list(condition) {
                    Flow::Next(Some(status)) if status == wanted => shell.list(body),
                    Flow::Next(None) => break,
                    flow => return flow,
                };
                if !matches!(flow, Flow::Next(_) | Flow::Continue) {
                    return flow;
                }
                if !shell.broken.is_empty() {
                    break;
                }
            }
            shell.perhaps(body)
        })
    }

    /// Follows a loop, from which `break` leads here.
    fn looping(&mut self, rounds: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let earlier = std::mem::take(&mut self.broken);
        let flow = rounds(self);
        let broken = std::mem::replace(&mut self.broken, earlier);
        match flow {
            Flow::Return(_) if !broken.is_empty() => {
                self.returned.push(self.state.clone());
                self.resume(Flow::Exit, broken)
            }
            _ if !broken.is_empty() => self.resume(flow, broken),
            Flow::Break | Flow::Continue | Flow::Next(_) => Flow::Next(None),
            flow => flow,
        }
    }

    fn perhaps(&mut self, body: &CompoundList) -> Flow {
        self.branch(None, |shell| shell.list(body), |_| Flow::Next(None))
    }
}

fn parse(text: &str) -> Option<Program> {
    let mut open: usize = 0;
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    for character in code.flat_map(str::chars) {
        match character {
            '(' | '{' if open == MOST_OPEN_BRACKETS => return None,
            '(' | '{' => open += 1,
            ')' | '}' => open = open.saturating_sub(1),
            _ => {}
        }
    }
    crate::panics::contain(|| Parser::new(text.as_bytes(), &ParserOptions::default()).parse_program())?.ok()
}
