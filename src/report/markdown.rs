//! A report to paste into an issue or a pull request.
//!
//! All that may come from a scanned file is inside a code block, where nothing is markup, a link or a mention.

use super::{Checked, Report, Style};
use crate::text::printable;
use crate::verdict::Finding;

pub(super) fn render(report: &Report, style: Style) -> String {
    let block = |lines: Vec<String>| {
        code_block(&lines.iter().map(|line| report.without_home(&printable(line)) + "\n").collect::<String>())
    };
    let mut output = format!("## abilint {}\n\n", env!("CARGO_PKG_VERSION"));
    let closing = report.closing(style).lines().map(str::to_owned).collect::<Vec<_>>();
    output += &block([closing, super::advice::closing(report)].concat());
    for (target, finding) in report.shown(style) {
        output += &format!("\n### {}: `{}`\n\n", finding.severity.name(), finding.fault.rule.name);
        let place = (report.targets.len() > 1).then(|| format!("In {}:", target.title()));
        output += &block(place.into_iter().chain(lines_of(finding, style)).collect());
    }
    for facts in report.targets.iter().filter_map(facts_of) {
        output += "\n### Environment\n\n";
        output += &block(facts);
    }
    output
}

fn lines_of(finding: &Finding, style: Style) -> Vec<String> {
    let mut lines = vec![finding.fault.message.clone()];
    lines.extend(super::story(finding).into_iter().map(|line| format!("  {line}")));
    lines.extend(finding.excerpt.iter().map(|at| format!("  {}:{}: {}", at.file, at.line, at.text.trim())));
    for entry in super::advice::entries(finding, style.is_verbose) {
        let mut entry_lines = entry.lines.into_iter();
        lines.push(format!("{}: {}", entry.heading, entry_lines.next().unwrap_or_default()));
        lines.extend(entry_lines.map(|line| format!("  {line}")));
    }
    lines
}

fn facts_of(target: &Checked) -> Option<Vec<String>> {
    let facts = target.facts.as_ref()?;
    let packages = Some(facts.packages.join(", ")).filter(|names| !names.is_empty());
    let rows = [
        ("Target", Some(target.title())),
        ("System", facts.system.clone()),
        ("libc", facts.libc.clone()),
        ("libstdc++", facts.libstdcxx.clone()),
        ("Python", facts.python.clone()),
        ("NVIDIA driver", facts.driver.clone()),
        ("Packages", packages),
    ];
    let rows = rows.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?)));
    Some(rows.chain(facts.variables.iter().map(|(name, value)| format!("{name}={value}"))).collect())
}

/// The fence is longer than any run of backticks in the text, so that nothing in it ends the block.
fn code_block(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{text}{fence}\n")
}
