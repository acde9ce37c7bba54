//! The user's side: the types and functions that a module's start-up code asks other modules for.
//!
//! That code imports a module by name, and then calls a helper once for each type or function. The helpers
//! are static, and have no names in a stripped file. The compiler may also drop their constant arguments or
//! inline them. So a call is recognised by its arguments alone.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::lists::{self, Function};
use super::{is_identifier, is_signature, may_import_functions, string_table};
use crate::elf::{Call, Code, ElfFile, Region, Value};

/// How many calls in a row may be about something else before a path counts as having left the imports.
const MOST_IDLE_CALLS: u32 = 8;
/// How many modules, and how many types and functions of all of them, are read from one file.
const MOST_MODULES: usize = 64;
const MOST_ITEMS: usize = 4096;

/// What is taken from one module.
#[derive(Default)]
pub struct Import {
    pub module: String,
    pub types: Vec<Type>,
    pub functions: Vec<Function>,
    /// The lists of the string table that the code loops over, each known only by where its names start.
    list_offsets: Vec<usize>,
    /// For each of those, the lists that it can be.
    pub lists: Vec<Vec<Vec<Function>>>,
}

#[derive(PartialEq)]
pub struct Type {
    pub class: String,
    pub size: u64,
    /// Whether it is declared with `check_size error`, which refuses a larger type too.
    pub is_exact: bool,
}

/// `modules` are the addresses of the names of the modules that are of interest.
pub fn imports(file: &ElfFile, constants: &Region, modules: &[u64]) -> Vec<Import> {
    let Some(mut code) = (!modules.is_empty()).then(|| Code::new(file.memory()?)).flatten() else { return Vec::new() };
    let has_variables = constants.holds("variable\0");
    let mut reader =
        Reader { constants, modules, has_variables, imports: Vec::new(), items: 0, seen: FxHashSet::default() };
    let names: FxHashSet<&str> = modules.iter().filter_map(|&address| constants.string(address)).collect();
    let mut idle_chunks = 0;
    code.references(modules, |code, references| {
        references.iter().for_each(|reference| {
            code.follow(reference.at, Path::default(), |code, call, path| reader.visit(code, call, path))
        });
        // Types and functions are imported in separate passes, which lie close together.
        idle_chunks = if references.is_empty() { idle_chunks + 1 } else { 0 };
        let is_done = reader.imports.len() == names.len() && (idle_chunks > 0 || !may_import_functions(file));
        if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let mut imports = reader.imports;
    if imports.iter().any(|import| !import.list_offsets.is_empty()) {
        let lists = lists::find(&string_table::read(file, constants).unwrap_or_default());
        let mut room = MOST_ITEMS;
        for import in &mut imports {
            for &offset in &import.list_offsets {
                let choices: Vec<_> = lists.iter().filter_map(|list| list.with_names_at(offset)).collect();
                let Some(rest) = room.checked_sub(choices.iter().map(Vec::len).sum()) else { break };
                room = rest;
                import.lists.push(choices);
            }
        }
    }
    imports
}

struct Reader<'a> {
    constants: &'a Region,
    modules: &'a [u64],
    /// Whether the file has the word by which its errors speak of an imported variable.
    has_variables: bool,
    imports: Vec<Import>,
    items: usize,
    /// The imports of modules that have been followed, so that no other path repeats them.
    seen: FxHashSet<u64>,
}

#[derive(Clone, Default)]
struct Path<'a> {
    /// `PyImport_ImportModule`: the first function that was called with a module's name.
    importer: Option<u64>,
    /// The module that was imported last, if it is of interest: its name and its object.
    module: Option<(&'a str, Value)>,
    /// Whether an inlined helper has fetched that module's dictionary of functions.
    has_dictionary: bool,
    /// The last pointer into a loaded object that was passed. A loop over a list passes two.
    pointer: Option<(u64, i64)>,
    idle_calls: u32,
}

enum Item {
    Type(Type),
    Function(Function),
    List(usize),
}

impl<'a> Reader<'a> {
    fn visit(&mut self, code: &mut Code, call: &Call, path: &mut Path<'a>) -> ControlFlow<()> {
        let is_wanted = matches!(call.arguments[0], Value::Address(name) if self.modules.contains(&name));
        if is_wanted {
            path.importer = path.importer.or(call.callee);
        }
        if path.importer.is_some() && call.callee == path.importer {
            let name = if is_wanted { self.string(call.arguments[0]) } else { None };
            let module = name.map(|name| (name, call.result()));
            *path = Path { importer: path.importer, module, ..Path::default() };
            let is_new = module.is_none() || self.seen.insert(call.at);
            return if is_new { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        }
        let item = path.module.and_then(|module| Some((module.0, self.item(call, module, path)?)));
        let is_busy = item.is_some() || (path.module.is_none() && self.string(call.arguments[1]).is_some());
        path.idle_calls = if is_busy { 0 } else { path.idle_calls + 1 };
        match item {
            Some((_, Item::List(_))) if !self.is_for_functions(code, call) => {}
            Some((module, item)) => self.add(module, item),
            None => {}
        }
        if path.idle_calls > MOST_IDLE_CALLS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn item(&self, call: &Call, (module, object): (&str, Value), path: &mut Path<'a>) -> Option<Item> {
        let texts = call.arguments.map(|argument| self.string(argument));
        let name = |index: usize| texts[index].filter(|text| is_identifier(text));
        let is_for_module = call.arguments[0] == object;
        let sized = |at: usize| {
            let &Value::Number(size) = call.arguments.get(at + 1)? else { return None };
            Some(Item::Type(Type { class: name(at)?.to_owned(), size, is_exact: is_exact(&call.arguments[at + 2..]) }))
        };
        let function = |at: usize, signature: usize| {
            Some(Item::Function(Function::named(name(at)?, texts[signature].filter(|text| is_signature(text))?)))
        };
        match texts {
            [_, Some(first), Some(_), ..] if is_for_module && first == module => sized(2),
            [_, Some("__pyx_capi__"), ..] if is_for_module => {
                path.has_dictionary = true;
                None
            }
            // An inlined helper shows the same facts in the arguments of its error.
            [_, Some(format), Some(first), ..] if first == module && format.contains("size changed") => {
                let Value::Number(size) = call.arguments[4] else { return None };
                Some(Item::Type(Type { class: name(3)?.to_owned(), size, is_exact: false }))
            }
            // From Cython 3.1 on, the word `function` comes first.
            [_, Some(format), kind, ..] if path.has_dictionary && format.contains("has wrong signature") => {
                if kind.is_some() { function(4, 5) } else { function(3, 4) }
            }
            [_, Some(_), None, ..] if is_for_module => sized(1).or_else(|| function(1, 3)),
            _ if is_for_module || path.has_dictionary => list_offset(call, path).map(Item::List),
            _ => None,
        }
    }

    /// Variables are imported by the same kind of loop. A word for errors tells the two apart: it is an
    /// argument of this call, or of one that the helper makes.
    fn is_for_functions(&self, code: &mut Code, call: &Call) -> bool {
        let word = |call: &Call| {
            call.arguments
                .iter()
                .filter_map(|&value| self.string(value))
                .find(|text| ["function", "variable"].contains(text))
        };
        let mut found = word(call);
        if let Some(helper) = call.callee
            && found.is_none()
        {
            code.follow(helper, 0, |_, call, count| {
                found = found.or_else(|| word(call));
                *count += 1;
                if found.is_some() || *count > MOST_IDLE_CALLS {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
        }
        found.map_or(!self.has_variables, |word| word == "function")
    }

    fn string(&self, value: Value) -> Option<&'a str> {
        if let Value::Address(address) = value { self.constants.string(address) } else { None }
    }

    fn add(&mut self, module: &str, item: Item) {
        fn push<T: PartialEq>(items: &mut Vec<T>, item: T) {
            if !items.contains(&item) {
                items.push(item);
            }
        }
        self.items += 1;
        if self.items > MOST_ITEMS || self.imports.len() == MOST_MODULES {
            return;
        }
        let index = self.imports.iter().position(|import| import.module == module).unwrap_or_else(|| {
            self.imports.push(Import { module: module.to_owned(), ..Import::default() });
            self.imports.len() - 1
        });
        let import = &mut self.imports[index];
        match item {
            Item::Type(wanted) => push(&mut import.types, wanted),
            Item::Function(function) => push(&mut import.functions, function),
            Item::List(offset) => push(&mut import.list_offsets, offset),
        }
    }
}

/// After a type's size come its alignment and then the mode of the check, of which `error` is 0. Old
/// releases have no alignment, and the compiler drops either if it is the same in every call.
fn is_exact(rest: &[Value]) -> bool {
    matches!(rest, [Value::Number(0), ..] | [Value::Number(4..), Value::Number(0), ..])
}

/// The loop over a list starts with two pointers into one `bytes` object: at the first name, and at the
/// first signature. They are the second and fourth argument of the helper, or the second of two calls inside it.
fn list_offset(call: &Call, path: &mut Path) -> Option<usize> {
    [1, 3].into_iter().find_map(|index| {
        let Value::Computed { origin, offset } = call.arguments[index] else { return None };
        let (earlier, names) = path.pointer.replace((origin, offset))?;
        usize::try_from(names.checked_sub(offset)?).ok().filter(|&distance| earlier == origin && distance > 1)
    })
}
