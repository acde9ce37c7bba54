//! The output of `abilint why`.

use crate::inquiry::why::{Answer, Package, SearchStep, SymbolVersion};
use crate::text::{self, printable};

/// A library that everything loads would otherwise fill the screen. JSON has all the ways.
const MOST_WAYS: usize = 8;

pub fn json(answer: &Answer) -> String {
    super::document(answer)
}

pub fn text(answer: &Answer) -> String {
    let route = |lead: &str, chain: &[String]| {
        [lead].into_iter().chain(chain.iter().map(String::as_str)).collect::<Vec<_>>().join(" → ")
    };
    let through =
        |place: &SearchStep| if place.through.is_empty() { String::new() } else { format!(" ({})", place.through) };
    let mut blocks: Vec<Vec<String>> = answer.package.iter().map(package).collect();
    blocks.extend(answer.version.iter().flat_map(|found| version(&answer.question, found)));
    for copy in &answer.loaded {
        let mut lines = vec![format!("{} ({})", copy.path, copy.origin)];
        for way in copy.ways.iter().take(MOST_WAYS) {
            lines.push(format!("  {}", route(&way.lead, &way.chain)));
            lines.extend(way.found_through.iter().map(|rule| format!("    found through {rule}")));
            lines.extend(
                way.losers.iter().map(|loser| format!("    loses: {}{} {}", loser.path, through(loser), loser.outcome)),
            );
        }
        let rest: Vec<&str> = copy.ways.iter().skip(MOST_WAYS).map(|way| way.lead.as_str()).collect();
        lines.extend((!rest.is_empty()).then(|| format!("  also by {}", text::list(&rest, 12))));
        blocks.push(lines);
    }
    for missing in answer.missing.iter().take(MOST_WAYS) {
        let head = [
            format!("{} is not loaded", missing.name),
            format!("  {} needs it, and tries in order:", route(&missing.lead, &missing.chain)),
        ];
        blocks.push(
            head.into_iter()
                .chain(
                    missing
                        .tried
                        .iter()
                        .map(|place| format!("    {}{}: {}", place.path, through(place), place.outcome)),
                )
                .collect(),
        );
    }
    for binding in &answer.bindings {
        let head = binding.provider.as_ref().map_or_else(
            || format!("Nothing in scope defines {} for:", answer.question),
            |provider| format!("{provider} supplies {} to:", answer.question),
        );
        blocks.push(vec![head, format!("  {}", text::list(&binding.users, MOST_WAYS))]);
    }
    if !answer.unused.is_empty() {
        blocks.push(
            ["Present, and never used:".to_owned()]
                .into_iter()
                .chain(answer.unused.iter().map(|path| format!("  {path}")))
                .collect(),
        );
    }
    for twin in &answer.other_string_abi {
        let value = u8::from(twin.symbol.contains("cxx11"));
        blocks.push(vec![
            format!("{} defines it only under the other std::string ABI, as {}", twin.path, twin.symbol),
            format!("  What calls it must be compiled with -D_GLIBCXX_USE_CXX11_ABI={value}."),
        ]);
    }
    blocks.extend(answer.sdks.iter().map(|sdk| vec![format!("{} holds {}.", sdk.folder, sdk.description)]));
    if answer.is_empty() {
        blocks.push(vec![format!("Nothing in the target is, needs or defines {}.", answer.question)]);
    }
    blocks
        .iter()
        .map(|lines| lines.iter().map(|line| printable(line) + "\n").collect::<String>())
        .collect::<Vec<_>>()
        .join("\n")
}

fn package(package: &Package) -> Vec<String> {
    let mut lines = vec![match &package.imports[..] {
        [] => package.origin.clone(),
        imports => format!("import {} ({})", imports.join(", "), package.origin),
    }];
    if !package.required_by.is_empty() {
        lines.push(format!("  is required by {}", text::list(&package.required_by, MOST_WAYS)));
    }
    lines
        .extend(package.loads.iter().map(|(origin, names)| format!("  loads from {origin}: {}", text::list(names, 4))));
    if !package.not_found.is_empty() {
        lines.push(format!("  does not find {}", text::list(&package.not_found, MOST_WAYS)));
    }
    if package.findings.is_empty() {
        lines.push("  has no error or warning".to_owned());
    }
    lines.extend(package.findings.iter().map(|finding| format!("  {finding}")));
    lines
}

fn version(name: &str, version: &SymbolVersion) -> Vec<Vec<String>> {
    let name = version.gcc.as_ref().map_or_else(|| name.to_owned(), |gcc| format!("{name} (GCC {gcc})"));
    let mut blocks = Vec::new();
    for supplier in &version.suppliers {
        let head = match (supplier.is_found, supplier.defines_it) {
            (false, _) => format!("{} is not found, and should supply {name} to:", supplier.path),
            (true, false) => format!("{} lacks {name}, and is the copy loaded for:", supplier.path),
            (true, true) => format!("{} supplies {name} to:", supplier.path),
        };
        blocks.push(vec![head, format!("  {}", text::list(&supplier.users, MOST_WAYS))]);
    }
    for rival in &version.rivals {
        let head = format!("{} lacks {name}, and takes its place in a process that starts with:", rival.path);
        blocks.push(vec![head, format!("  {}", text::list(&rival.leads, MOST_WAYS))]);
    }
    if !version.definers.is_empty() {
        let head = format!("These define {name}, and supply it to nobody:");
        blocks.push([head].into_iter().chain(version.definers.iter().map(|path| format!("  {path}"))).collect());
    }
    blocks
}
