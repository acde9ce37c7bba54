//! The plan of `abilint fix`.

use crate::repair::{Proposal, Remedy};
use crate::text::{count, printable, shell_word};
use crate::verdict::{Finding, FixKind};

pub fn text(plan: &Proposal) -> String {
    let mut lines = Vec::new();
    for (finding, remedy) in &plan.findings {
        lines.push(format!("{}[{}]: {}", finding.severity.name(), finding.fault.rule.name, finding.fault.message));
        lines.extend(remedy_lines(finding, remedy));
    }
    lines.push(String::new());
    if plan.tried > 0 {
        let megabytes = plan.downloaded.div_ceil(1_000_000);
        lines.push(format!(
            "Tried {} in the simulator, with {megabytes} MB of downloads.",
            count(plan.tried, "candidate")
        ));
    }
    if plan.is_empty() {
        lines.push("There is nothing that abilint can change.".to_owned());
    } else {
        lines.push("The plan:".to_owned());
        lines.extend(plan.changes.iter().map(|change| format!("  {change}")));
        if let Some(path) = plan.kernelspec() {
            for setting in &plan.settings {
                lines.push(format!("  {}={}, in {}", setting.name, shell_word(&setting.value), shell_word(path)));
            }
        }
        lines.extend(plan.commands.iter().map(|command| format!("  $ {command}")));
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn remedy_lines(finding: &Finding, remedy: &Remedy) -> Vec<String> {
    match remedy {
        Remedy::Cured { doubts: 0 } => vec!["  The plan removes it.".to_owned()],
        Remedy::Cured { .. } => {
            vec!["  The plan removes it, but brings a warning or a file that cannot be inspected.".to_owned()]
        }
        Remedy::WorkedAround(words) => vec![format!("  No release removes it. The plan avoids it: {words}.")],
        Remedy::Left(reasons) => {
            let mut lines = vec![format!("  The plan leaves it: {}.", reasons.join("; "))];
            let own = finding.fixes.iter().filter(|fix| !matches!(fix.kind, FixKind::Maintainers(_)));
            lines.extend(own.map(|fix| format!("  By hand: {}", fix.text())));
            lines
        }
    }
}

/// The closing lines, once the environment has been changed or may have been.
pub fn undo(plan: &Proposal) -> String {
    match &plan.undo {
        Some(command) => format!("To undo the change:\n  {}\n", printable(&command.to_string())),
        None => "No release has changed, so there is nothing to undo.\n".to_owned(),
    }
}
