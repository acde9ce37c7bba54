//! `cargo xtask compare projects`: builds the projects of `testdata/projects` with their real back ends, and commits through
//! the real pre-commit. The correct project must pass. Each planted mistake must be refused, and pass once the fix
//! that the hook printed is applied.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::checkout::{Checkout, Form, Hook};

const PROJECTS: [&str; 5] = ["setuptools", "scikit-build-core", "nanobind", "meson-python", "maturin"];

#[derive(clap::Args)]
pub struct Args {
    /// The projects to run [default: all]
    #[arg(value_parser = PROJECTS)]
    projects: Vec<String>,
    /// Plant only the mistakes whose name holds this text
    #[arg(long, default_value = "")]
    mistake: String,
}

#[derive(Deserialize)]
struct Mistakes {
    mistake: Vec<Mistake>,
}

/// `mistakes.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mistake {
    name: String,
    rule: String,
    #[serde(default)]
    breaks_import: bool,
    forms: Vec<Form>,
    #[serde(default)]
    source: BTreeMap<String, String>,
    tag: Option<String>,
    fix: Option<Remedy>,
    needs_link_flag: Option<String>,
    #[serde(rename = "in")]
    edits: BTreeMap<String, Edit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Remedy {
    Command,
    Variables,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Edit {
    forms: Option<Vec<Form>>,
    file: String,
    right: String,
    wrong: Option<String>,
    fixed: Option<String>,
}

pub fn run(abilint: &Path, args: &Args) -> Result<()> {
    let text = std::fs::read_to_string(crate::repository().join("testdata/projects/mistakes.toml"))?;
    let mistakes = toml::from_str::<Mistakes>(&text)?.mistake;
    let hook = Hook::publish(abilint)?;
    let mut right = 0;
    let mut wrong = 0;
    let mut record = |project: &str, form: Form, case: &str, outcome: Result<String>| {
        *(if outcome.is_ok() { &mut right } else { &mut wrong }) += 1;
        let outcome = outcome.unwrap_or_else(|error| format!("WRONG: {error:#}"));
        println!("| {project} | {form:?} | {case} | {outcome} |");
    };
    println!("| Project | Form | Case | Outcome |\n| --- | --- | --- | --- |");
    for project in
        PROJECTS.iter().filter(|name| args.projects.is_empty() || args.projects.iter().any(|one| one == *name))
    {
        let checkout = Checkout::new(&hook, project)?;
        record(project, Form::Unbuilt, "a fresh clone", fresh_clone(&checkout));
        for form in [Form::Editable, Form::Installed, Form::Wheel] {
            checkout.reset()?;
            record(project, form, "correct", correct(&checkout, form));
            if form == Form::Editable {
                record(project, form, "the system hook", system_hook(&checkout));
            }
            for mistake in mistakes.iter().filter(|mistake| mistake.name.contains(&args.mistake)) {
                let Some(edit) = mistake.edits.get(*project) else { continue };
                if !edit.forms.as_ref().unwrap_or(&mistake.forms).contains(&form) {
                    continue;
                }
                match &mistake.needs_link_flag {
                    Some(flag) if !checkout.link_flags()?.contains(flag) => {
                        println!(
                            "| {project} | {form:?} | {} | not planted: Python links without {flag} |",
                            mistake.name
                        );
                    }
                    _ => record(project, form, &mistake.name, planted(&checkout, form, mistake, edit)),
                }
            }
        }
    }
    println!("\n{right} right, {wrong} wrong");
    ensure!(wrong == 0, "the hook fell short");
    Ok(())
}

fn fresh_clone(checkout: &Checkout) -> Result<String> {
    let Err(said) = checkout.commit("")? else { bail!("it passed with nothing built") };
    let command = spans(&said).find(|span| span.starts_with("SKIP=")).with_context(|| format!("no way on:\n{said}"))?;
    let variables = command.trim_end_matches("git commit");
    ensure!(checkout.commit(variables)?.is_ok(), "{command} was refused");
    Ok(format!("refused; passes with `{command}`"))
}

fn correct(checkout: &Checkout, form: Form) -> Result<String> {
    checkout.build(form, "", None)?;
    ensure!(checkout.imports(form)?, "it does not import");
    let said = passes(checkout)?;
    ensure!(said.contains(&*checkout.environment.to_string_lossy()), "the environment is not named:\n{said}");
    ensure!(!said.contains("unchecked"), "something was not checked:\n{said}");
    checkout.append("pyproject.toml", "")?;
    let said = passes(checkout)?;
    ensure!(said.contains("older than pyproject.toml"), "an old build is not mentioned:\n{said}");
    Ok("passes, and says when its build is old".to_owned())
}

fn system_hook(checkout: &Checkout) -> Result<String> {
    let said = checkout.commit(&checkout.use_system_hook()?)?.map_err(|said| anyhow!("it was refused:\n{said}"))?;
    let is_named = said.contains("abilint-system") && said.contains(&*checkout.environment.to_string_lossy());
    ensure!(is_named, "the hook or the environment is not named:\n{said}");
    Ok("passes".to_owned())
}

fn planted(checkout: &Checkout, form: Form, mistake: &Mistake, edit: &Edit) -> Result<String> {
    let plant = |text: Option<&str>| -> Result<()> {
        checkout.reset()?;
        text.map_or(Ok(()), |text| checkout.replace(&edit.file, &edit.right, text))?;
        mistake.source.iter().try_for_each(|(suffix, code)| checkout.append(&format!("core.{suffix}"), code))
    };
    plant(edit.wrong.as_deref())?;
    checkout.build(form, "", mistake.tag.as_deref())?;
    ensure!(checkout.imports(form)? != mistake.breaks_import, "the mistake does not do to the import what it should");
    let Err(said) = checkout.commit("")? else { bail!("the commit passed") };
    let (_, finding) =
        said.split_once(&format!("[{}]", mistake.rule)).with_context(|| format!("another rule:\n{said}"))?;
    let mut fixes = finding.lines().filter(|line| line.trim_start().starts_with("Fix"));
    let span = fixes.find_map(|line| spans(line).next()).with_context(|| format!("no fix to apply:\n{said}"))?;
    match (&edit.fixed, &mistake.fix) {
        (Some(fixed), _) => {
            plant(Some(&fixed.replace("{}", span)))?;
            checkout.build(form, "", mistake.tag.as_deref())?;
        }
        (None, Some(Remedy::Variables)) => checkout.build(form, span, mistake.tag.as_deref())?,
        (None, Some(Remedy::Command)) => checkout.rework_wheel(span)?,
        (None, None) => bail!("the mistake has no way to be fixed"),
    }
    ensure!(checkout.imports(form)?, "it does not import after `{span}`");
    passes(checkout).with_context(|| format!("after `{span}`"))?;
    Ok(format!("refused as {}; passes after `{span}`", mistake.rule))
}

fn passes(checkout: &Checkout) -> Result<String> {
    checkout.commit("")?.map_err(|said| anyhow!("the commit was refused:\n{said}"))
}

fn spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}
