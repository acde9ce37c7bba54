//! The output of `abilint cuda`.

use crate::inquiry::cuda::{Framework, Library, Table};
use crate::text::{count, padded, printable};

pub fn json(table: &Table) -> String {
    super::document(table)
}

pub fn text(table: &Table) -> String {
    let gpus = if table.gpus.is_empty() { "unknown".to_owned() } else { table.gpus.join(", ") };
    let mut lines = vec![format!("Driver: {}. GPUs: {gpus}.", table.driver.as_deref().unwrap_or("unknown"))];
    lines.extend(table.sdks.iter().map(|sdk| format!("{} holds {}.", sdk.folder, sdk.description)));
    if table.frameworks.is_empty() && !table.sdks.iter().any(|sdk| sdk.has_cuda) {
        lines.push("Nothing in the target was built for CUDA.".to_owned());
    }
    for (index, framework) in table.frameworks.iter().enumerate() {
        lines.push(String::new());
        lines.extend(describe(framework, &table.frameworks[..index]));
    }
    lines.iter().map(|line| printable(line.trim_end()) + "\n").collect()
}

/// If most of its libraries are those of an `earlier` framework, those are only counted.
fn describe(framework: &Framework, earlier: &[Framework]) -> Vec<String> {
    let shares = |other: &Framework, library: &Library| {
        library.path.is_some() && other.libraries.iter().any(|known| known.path == library.path)
    };
    let overlap = |other: &&Framework| framework.libraries.iter().filter(|library| shares(other, library)).count();
    let similar =
        earlier.iter().rev().max_by_key(overlap).filter(|similar| 2 * overlap(similar) > framework.libraries.len());
    let (shared, own): (Vec<&Library>, Vec<&Library>) =
        framework.libraries.iter().partition(|library| similar.is_some_and(|similar| shares(similar, library)));
    let known =
        |lead: &str, value: &Option<String>| value.as_ref().map(|value| format!("{lead}{value}")).unwrap_or_default();
    let mut lines = vec![format!(
        "{}{}{}{}",
        framework.name,
        known(" ", &framework.version),
        known(": built for CUDA ", &framework.cuda),
        known(", cuDNN ", &framework.cudnn)
    )];
    lines.push(format!("  Least driver: {}", framework.least_driver.as_deref().unwrap_or("unknown")));
    lines.push(format!(
        "  GPU code:     {}",
        if framework.gpu_code.is_empty() { "none of its own".to_owned() } else { framework.gpu_code.join(" ") }
    ));
    lines.extend(
        (!framework.unsupported_gpus.is_empty())
            .then(|| format!("  No code for:  {}", framework.unsupported_gpus.join(", "))),
    );
    lines
        .extend(similar.map(|similar| format!("  Loads {} as {} does.", count(shared.len(), "library"), similar.name)));
    let row = |library: &Library| {
        let route =
            library.found_through.clone().or_else(|| library.path.as_ref().map(|_| "opened by path".to_owned()));
        [
            library.name.clone(),
            library.version.clone().unwrap_or_default(),
            library.origin.clone().unwrap_or_else(|| "not found".to_owned()),
            route.unwrap_or_default(),
        ]
    };
    let heading = (!own.is_empty()).then(|| ["Library", "Version", "From", "Found through"].map(str::to_owned));
    let rows: Vec<[String; 4]> = heading.into_iter().chain(own.into_iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let a = width(0);
    let b = width(1);
    let c = width(2);
    lines.extend(rows.iter().map(|[name, version, origin, route]| {
        format!("  {}  {}  {}  {route}", padded(name, a), padded(version, b), padded(origin, c))
    }));
    lines
}
