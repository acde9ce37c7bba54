//! What the target has to do with a name: a library, a symbol, a symbol version, a module or a distribution.

mod library;
mod package;
mod pasted;
mod symbol;
mod version;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

pub use library::SearchStep;
use library::{Loaded, Missing};
pub use package::Package;
use symbol::{Binding, Twin};
pub use version::SymbolVersion;

use super::sdk::{self, Sdk};
use crate::analysis::Inputs;
use crate::checks::Context;
use crate::scenario::Run;

pub enum Question {
    /// A name of any kind, alone or in the message that it was copied with.
    Pasted(String),
    Symbol(String),
}

#[derive(Default, Serialize)]
pub struct Answer {
    pub question: String,
    /// The copies that some scenario loads.
    pub loaded: Vec<Loaded>,
    pub missing: Vec<Missing>,
    /// Copies in the target that no scenario loads, or files that define the symbol and supply nobody.
    pub unused: Vec<String>,
    /// For a symbol, each provider with the files that bind to it.
    pub bindings: Vec<Binding>,
    /// For a symbol that nothing defines, the files that do so under the other `std::string` ABI.
    pub other_string_abi: Vec<Twin>,
    /// For a library, the development kits that its copies belong to.
    pub sdks: Vec<Sdk>,
    pub version: Option<SymbolVersion>,
    pub package: Option<Package>,
}

impl Answer {
    pub fn is_empty(&self) -> bool {
        let has_files = !self.loaded.is_empty() || !self.missing.is_empty() || !self.unused.is_empty();
        let has_symbols = !self.bindings.is_empty() || !self.other_string_abi.is_empty();
        !has_files && !has_symbols && self.version.is_none() && self.package.is_none()
    }
}

/// A name such as `torch` or `ssl` is both a module's and a library's, and gets both answers.
pub fn answer(context: &Context, inputs: &Inputs, runs: &[Arc<Run>], question: &Question) -> Answer {
    let all = || runs.iter().map(AsRef::as_ref);
    let of_symbol = |name: &str| {
        let mut answer = symbol::answer(context, all(), name);
        let is_spelled = name.contains(['(', ':']);
        if let Some(mangled) = (answer.is_empty() && is_spelled).then(|| symbol::mangled(all(), name)).flatten() {
            answer = symbol::answer(context, all(), &mangled);
        }
        let is_defined = !answer.unused.is_empty() || answer.bindings.iter().any(|binding| binding.provider.is_some());
        if !is_defined && (is_spelled || name.starts_with("_Z")) {
            answer.other_string_abi = symbol::twins(all(), name);
        }
        answer
    };
    let (whole, name) = match question {
        Question::Symbol(name) => return of_symbol(name),
        Question::Pasted(whole) => (whole, pasted::name(whole)),
    };
    // A file's name may hold anything, so it is tried as it stands first.
    let mut answer = library::answer(context, all(), whole);
    if answer.is_empty() && name != whole {
        answer = library::answer(context, all(), name);
    }
    let copies = answer.loaded.iter().map(|copy| &copy.path).chain(&answer.unused);
    answer.sdks = sdk::of_libraries(context, copies.map(Path::new));
    answer.package = package::answer(context, inputs, name);
    if answer.is_empty() {
        answer.version = version::answer(context, runs, name);
    }
    if answer.is_empty() { of_symbol(name) } else { answer }
}
