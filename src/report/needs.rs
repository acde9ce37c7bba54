//! The output of `abilint needs`.

use crate::inquiry::needs::{Library, Needs};
use crate::text::{self, count, padded, printable};

pub fn json(needs: &Needs) -> String {
    super::document(needs)
}

/// `system` is the system's name, or words for it.
pub fn text(needs: &Needs, title: &str, system: &str) -> String {
    let mut lines = vec![format!("What {title} takes from the system")];
    let width = needs.libraries.iter().map(|library| library.name.chars().count()).max().unwrap_or(0);
    for (heading, required) in [("Required libraries", true), ("Optional libraries", false)] {
        let rows =
            needs.libraries.iter().filter(|library| library.required == required).map(|library| row(library, width));
        add_section(&mut lines, heading, rows.collect());
    }
    let version = |(series, number): (&&str, &String)| {
        let file = needs.set_by.get(series).map(String::as_str).unwrap_or_default();
        format!("{}  {file}", padded(&format!("{series}_{number}"), "GLIBCXX_3.4.30".len()))
    };
    let driver = needs.driver.iter().map(|driver| format!("NVIDIA driver {driver}, to use a GPU"));
    add_section(&mut lines, "Least versions", needs.versions.iter().map(version).chain(driver).collect());
    let oldest = if needs.oldest.is_empty() { "none that is known".to_owned() } else { needs.oldest.join(", ") };
    add_section(
        &mut lines,
        "Oldest systems that have them",
        if needs.versions.is_empty() { Vec::new() } else { vec![oldest] },
    );
    add_section(&mut lines, &format!("To install on {system}"), Vec::from_iter(needs.install.clone()));
    lines.push(String::new());
    if !needs.lacking.is_empty() {
        lines.push(format!("{system} lacks {}, and no package changes that.", text::list(&needs.lacking, 4)));
    }
    match (&needs.install, &needs.without_package[..]) {
        (None, []) => lines.push(format!("There is nothing to install on {system}.")),
        (Some(_), []) => {}
        (_, libraries) => lines.push(format!("No package of {system} is known for {}.", text::list(libraries, 20))),
    }
    if needs.unchecked > 0 {
        lines.push(format!(
            "{} could not be inspected, and may need more; `abilint -v` says which.",
            count(needs.unchecked, "part")
        ));
    }
    lines.pop_if(|last| last.is_empty());
    lines.iter().map(|line| printable(line.trim_end()) + "\n").collect()
}

fn add_section(lines: &mut Vec<String>, heading: &str, rows: Vec<String>) {
    if !rows.is_empty() {
        lines.extend([String::new(), format!("{heading}:")]);
        lines.extend(rows.into_iter().map(|row| format!("  {row}")));
    }
}

fn row(library: &Library, width: usize) -> String {
    let users: Vec<&String> = library.packages.iter().chain(&library.files).collect();
    let absence = if library.found == Some(false) { " (not found)" } else { "" };
    format!("{}  {}{absence}", padded(&library.name, width), text::list(&users, 4))
}
