//! `cargo xtask compare auditors`: abilint beside `auditwheel show` and abi3audit, on popular wheels.
//!
//! Most published wheels keep their promises, so agreement on that says little. Each is therefore also renamed to the
//! oldest tags, and the tags that abilint then asks for are held against those that the auditors compute.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::bench::measure::{self, Cost};
use crate::{abilint, process, venv};

const KEPT: &str = "kept";
const BROKEN: &str = "broken";
const OLDEST_GLIBC: u32 = 5;
const OLDEST_PYTHON: u32 = 2;

#[derive(Deserialize)]
struct Wheels {
    wheels: Vec<String>,
    explained: BTreeMap<String, BTreeMap<String, String>>,
}

/// A question, with abilint's answer and the auditor's.
type Answers = (&'static str, String, String);

pub fn run(abilint: &Path) -> Result<()> {
    let list: Wheels = toml::from_str(&fs::read_to_string(crate::repository().join("testdata/projects/wheels.toml"))?)?;
    let mut study = Study { abilint, tools: venv::authors_tools()?, costs: BTreeMap::new() };
    let mut agreed = BTreeMap::<&str, [usize; 2]>::new();
    let mut unexplained = 0;
    println!("\n### Wheels\n\n| Wheel | Question | abilint | Auditor | Why |\n| --- | --- | --- | --- | --- |");
    for pin in &list.wheels {
        let name = pin.split('=').next().unwrap_or(pin);
        for (question, ours, theirs) in study.answers(&download(&study.tools, pin)?)? {
            let reason = list.explained.get(name).and_then(|reasons| reasons.get(question));
            let counts = agreed.entry(question).or_default();
            *counts = [counts[0] + usize::from(ours == theirs), counts[1] + 1];
            unexplained += usize::from((ours == theirs) == reason.is_some());
            if ours != theirs || reason.is_some() {
                println!(
                    "| {pin} | {question} | {ours} | {theirs} | {} |",
                    reason.map_or("UNEXPLAINED", String::as_str)
                );
            }
        }
    }
    println!();
    agreed.iter().for_each(|(question, [same, all])| println!("- {question}: the same answer for {same} of {all}"));
    println!("\n| Command | Wheels | Wall time, in all | CPU time, in all | Median CPU time | Peak memory |");
    println!("| --- | --: | --: | --: | --: | --: |");
    for (name, mut costs) in study.costs {
        costs.sort_by(|a, b| a.cpu.total_cmp(&b.cpu));
        let sum = |field: fn(&Cost) -> f64| costs.iter().map(field).sum::<f64>();
        let wall = sum(|cost| cost.wall);
        let cpu = sum(|cost| cost.cpu);
        let median = costs[costs.len() / 2].cpu;
        let peak = costs.iter().map(|cost| cost.peak_mb).fold(0.0, f64::max);
        println!("| {name} | {} | {wall:.1} s | {cpu:.1} s | {median:.2} s | {peak:.0} MB |", costs.len());
    }
    ensure!(unexplained == 0, "{unexplained} rows do not match the reasons in testdata/projects/wheels.toml");
    Ok(())
}

fn download(tools: &Path, pin: &str) -> Result<PathBuf> {
    let folder = crate::repository().join("target/authors/wheels");
    let lead = format!("{}-", pin.replace('-', "_").replace("==", "-"));
    let find = || {
        let mut entries = fs::read_dir(&folder).ok()?.flatten();
        Some(entries.find(|entry| entry.file_name().to_string_lossy().to_lowercase().starts_with(&lead))?.path())
    };
    if find().is_none() {
        let mut pip = Command::new(tools.join("bin/python"));
        pip.args([
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
            "--python-version=3.11",
            pin,
        ]);
        process::run(pip.arg("--dest").arg(&folder))?;
    }
    find().with_context(|| format!("pip left no wheel of {pin}"))
}

struct Study<'a> {
    abilint: &'a Path,
    tools: PathBuf,
    costs: BTreeMap<&'static str, Vec<Cost>>,
}

impl Study<'_> {
    fn answers(&mut self, wheel: &Path) -> Result<Vec<Answers>> {
        let name = wheel.file_stem().unwrap_or_default().to_string_lossy();
        let parts: Vec<&str> = name.split('-').collect();
        let [distribution, version, .., python, abi, platforms] = parts[..] else {
            anyhow::bail!("{name} is no wheel")
        };
        let is_stable = abi == "abi3";
        let folder = tempfile::tempdir()?;
        let oldest_python = if is_stable { &format!("cp3{OLDEST_PYTHON}") } else { python };
        let oldest = format!("{distribution}-{version}-{oldest_python}-{abi}-manylinux_2_{OLDEST_GLIBC}_x86_64.whl");
        let renamed = folder.path().join(oldest);
        fs::copy(wheel, &renamed)?;
        let of_renamed: Value = abilint::json(abilint::check(self.abilint).arg(&renamed))?;

        let arguments = ["check", "--no-config", "--format=json"];
        let ours = self.timed("abilint", self.abilint.to_owned(), &arguments, wheel)?;
        let shown = self.timed("`auditwheel show`", self.tools.join("bin/auditwheel"), &["show", "--json"], wheel)?;
        let glibc = |tag: &Value| number_after(tag.as_str()?, "manylinux_2_");
        let promised = platforms.split('.').filter_map(glibc_of).min().context("no manylinux tag")?;
        let asked = findings(&of_renamed, "version-above-limit")
            .filter_map(|finding| number_after(&finding["fixes"].to_string(), "--platform-tag manylinux_2_"));
        let mut answers = vec![
            (
                "platform tag",
                kept(findings(&ours, "version-above-limit").next().is_none()),
                kept(glibc(&shown["overall_tag"]).is_some_and(|needed| needed <= promised)),
            ),
            (
                "oldest platform tag",
                format!("2.{}", asked.max().unwrap_or(OLDEST_GLIBC)),
                glibc(&shown["sym_tag"]).map_or("none".to_owned(), |minor| format!("2.{minor}")),
            ),
        ];
        if is_stable {
            answers.extend(self.stable_abi(wheel, &renamed, &ours, &of_renamed)?);
        }
        Ok(answers)
    }

    fn stable_abi(&mut self, wheel: &Path, renamed: &Path, ours: &Value, of_renamed: &Value) -> Result<[Answers; 2]> {
        let own_cost = self.costs["abilint"].last().copied();
        self.costs.entry("abilint, on the abi3 wheels").or_default().extend(own_cost);
        let abi3audit = self.tools.join("bin/abi3audit");
        let audit = self.timed("abi3audit", abi3audit.clone(), &["--report"], wheel)?;
        let renamed_audit =
            serde_json::from_slice(&process::capture(Command::new(abi3audit).arg("--report").arg(renamed))?.stdout)?;
        let results = |audit: &Value| -> Vec<Value> {
            let specs = audit["specs"].as_object().into_iter().flat_map(|specs| specs.values());
            specs.flat_map(|spec| spec["wheel"].as_array()).flatten().map(|file| file["result"].clone()).collect()
        };
        ensure!(!results(&audit).is_empty(), "abi3audit found nothing in {}", wheel.display());
        let is_fine = |result: &Value| result["is_abi3"] == true && result["is_abi3_baseline_compatible"] == true;
        let computed =
            results(&renamed_audit).into_iter().filter_map(|result| number_after(result["computed"].as_str()?, "3."));
        let asked = findings(of_renamed, "outside-stable-abi").filter_map(|finding| {
            let text = finding.to_string();
            number_after(&text, "joined the stable ABI in Python 3.").or_else(|| number_after(&text, " (3."))
        });
        let release = |minor: Option<u32>| format!("3.{}", minor.unwrap_or(OLDEST_PYTHON));
        Ok([
            (
                "abi3 tag",
                kept(findings(ours, "outside-stable-abi").next().is_none()),
                kept(results(&audit).iter().all(is_fine)),
            ),
            ("oldest abi3 tag", release(asked.max()), release(computed.max())),
        ])
    }

    /// The JSON that one timed run prints.
    fn timed(&mut self, name: &'static str, program: PathBuf, arguments: &[&str], wheel: &Path) -> Result<Value> {
        let output = tempfile::NamedTempFile::new()?;
        let mut command = process::without_loader_variables("sh");
        command.args(["-c", "exec \"$@\" >\"$0\""]).arg(output.path()).arg(program).args(arguments).arg(wheel);
        self.costs.entry(name).or_default().push(measure::once(&command)?);
        serde_json::from_slice(&fs::read(output.path())?).with_context(|| format!("{name} on {}", wheel.display()))
    }
}

fn findings<'a>(report: &'a Value, rule: &'a str) -> impl Iterator<Item = &'a Value> {
    let has_rule = move |finding: &&Value| {
        finding["rule"] == rule || finding["also"].as_array().is_some_and(|also| also.iter().any(|other| other == rule))
    };
    report["findings"].as_array().into_iter().flatten().filter(has_rule)
}

fn kept(is_kept: bool) -> String {
    if is_kept { KEPT } else { BROKEN }.to_owned()
}

fn glibc_of(platform: &str) -> Option<u32> {
    match platform.split('_').next()? {
        "manylinux1" => Some(5),
        "manylinux2010" => Some(12),
        "manylinux2014" => Some(17),
        _ => number_after(platform, "manylinux_2_"),
    }
}

fn number_after(text: &str, lead: &str) -> Option<u32> {
    text.split_once(lead)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}
