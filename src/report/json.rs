//! The JSON report. Fields may be added; none is ever removed or changed.

use std::path::Path;

use serde_json::{Value, json};

use super::{Checked, Report, SCHEMA};
use crate::verdict::Finding;
use crate::verdict::Severity;

pub(super) fn render(report: &Report) -> String {
    let findings = report.ranked().map(|(target, one, explains)| finding(report, target, one, explains));
    let unchecked = report.unchecked().map(|item| json!({"path": item.path.to_string_lossy(), "reason": item.reason}));
    let assumptions =
        report.assumptions().map(|item| json!({"path": item.path.to_string_lossy(), "reason": item.reason}));
    let mut document = json!({
        "schema": SCHEMA,
        "version": env!("CARGO_PKG_VERSION"),
        "findings": findings.collect::<Vec<_>>(),
        "unchecked": unchecked.collect::<Vec<_>>(),
        "assumptions": assumptions.collect::<Vec<_>>(),
        "targets": report.targets.iter().map(|target| judged(report, target)).collect::<Vec<_>>(),
        "replaced": report.targets.iter().flat_map(replaced).collect::<Vec<_>>(),
        "shared_fixes": report.targets.iter().flat_map(shared_fixes).collect::<Vec<_>>(),
        "summary": {
            "objects": report.objects(),
            "errors": report.count(Severity::Error),
            "warnings": report.count(Severity::Warning),
            "notes": report.count(Severity::Note),
            "unchecked": report.unchecked().count(),
            "assumptions": report.assumptions().count(),
            "ignored": report.ignored,
        },
    });
    if let Some(conclusion) = &report.log {
        document["log"] = json!({"conclusion": conclusion, "command": report.next_command});
    }
    if let Some(change) = &report.change {
        let resolved = change.resolved.iter().map(|old| described(&old.given, old.found_at.as_deref(), &old.finding));
        document["resolved"] = resolved.collect();
        document["summary"]["resolved"] = change.resolved.len().into();
        document["summary"]["unchanged"] = change.unchanged.into();
    }
    super::to_json(&document)
}

fn replaced(target: &Checked) -> impl Iterator<Item = Value> {
    target
        .replacements
        .iter()
        .map(|one| json!({"target": target.given, "package": one.distribution, "from": one.installed, "to": one.wheel}))
}

fn shared_fixes(target: &Checked) -> impl Iterator<Item = Value> {
    super::advice::shared(&target.findings).into_iter().map(|(command, findings)| {
        let fingerprints: Vec<String> = findings.iter().map(|finding| finding.fingerprint()).collect();
        json!({"target": target.given, "command": command.to_string(), "fingerprints": fingerprints})
    })
}

fn without_home(report: &Report, value: Value) -> Value {
    match value {
        Value::String(text) => report.without_home(&text).into(),
        Value::Object(fields) => fields.into_iter().map(|(name, inner)| (name, without_home(report, inner))).collect(),
        other => other,
    }
}

fn judged(report: &Report, target: &Checked) -> Value {
    let environment = target.found_at.as_ref().map(|prefix| prefix.to_string_lossy());
    json!({"target": target.given, "environment": environment, "description": target.description, "launch": target.launch, "system": target.system, "needed": target.needed,
        "facts": without_home(report, json!(target.facts))})
}

fn finding(report: &Report, target: &Checked, finding: &Finding, explains_log: bool) -> Value {
    let mut value = described(&target.given, target.found_at.as_deref(), finding);
    if let Some(system) = &target.system {
        value["system"] = system.clone().into();
    }
    if report.log.is_some() {
        value["explains_log"] = explains_log.into();
    }
    value
}

fn described(given: &str, found_at: Option<&Path>, finding: &Finding) -> Value {
    let fault = &finding.fault;
    let fixes = finding.fixes.iter().map(|fix| {
        let command = fix.command.as_ref().map(ToString::to_string);
        json!({"text": fix.text(), "kind": fix.kind.name(), "command": command, "verified": fix.verified, "check": fix.check})
    });
    let mut value = json!({
        "rule": fault.rule.name,
        "also": fault.also.iter().map(|rule| rule.name).collect::<Vec<_>>(),
        "severity": finding.severity.name(),
        "message": fault.message,
        "target": given,
        "fingerprint": finding.fingerprint(),
        "order": finding.order,
        "objects": fault.objects.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "symbols": fault.symbols,
        "packages": finding.packages,
        "reason": finding.reason,
        "details": super::story(finding),
        "symptom": fault.symptom,
        "reproduce": finding.reproduce,
        "reproduce_imports": finding.reproduce_imports,
        "fixes": fixes.collect::<Vec<_>>(),
    });
    if let Some(prefix) = found_at {
        value["environment"] = prefix.to_string_lossy().into();
    }
    value
}
