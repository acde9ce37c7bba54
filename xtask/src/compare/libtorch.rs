//! `cargo xtask compare libtorch`: runs the test of `docs/cpp.md` in a real CMake project with conda-forge's libtorch.
//!
//! The correct project must pass and run. Each planted mistake must fail the test and the real program, and both must
//! succeed once the printed fix is applied.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::process;

const LIBTORCH: &str = "libtorch=2.13.0=cpu_generic*";
const EARLIER_LIBTORCH: &str = "libtorch=2.5.1=cpu_generic*";

#[derive(clap::Args)]
pub struct Args {
    /// Plant only the mistakes whose name holds this text
    #[arg(long, default_value = "")]
    mistake: String,
    /// Where the prefixes and the build are kept [default: abilint-libtorch in the temporary folder]
    #[arg(long)]
    work: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Mistakes {
    mistake: Vec<Mistake>,
}

/// `mistakes.toml` explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mistake {
    name: String,
    rule: String,
    says: String,
    right: String,
    wrong: String,
    variables: String,
    shows: String,
    undo: Option<String>,
}

/// The state of the project: its CMakeLists.txt, and the lines that its shell has run.
struct Project {
    lists: String,
    variables: String,
}

struct Workplace<'a> {
    abilint: &'a Path,
    folder: PathBuf,
}

/// What a command printed, and whether it succeeded.
struct Outcome {
    output: String,
    succeeded: bool,
}

pub fn run(abilint: &Path, args: &Args) -> Result<()> {
    let sources = crate::repository().join("testdata/libtorch");
    let folder = args.work.clone().unwrap_or_else(|| std::env::temp_dir().join("abilint-libtorch"));
    let workplace = Workplace { abilint: &abilint.canonicalize()?, folder };
    workplace.prepare(&sources)?;
    let correct = fs::read_to_string(sources.join("CMakeLists.txt"))? + &snippet()?;
    workplace.passes(&Project { lists: correct.clone(), variables: String::new() }).context("the correct project")?;
    println!("| Case | Outcome |\n| --- | --- |\n| correct | passes, and runs |");

    let mistakes = toml::from_str::<Mistakes>(&fs::read_to_string(sources.join("mistakes.toml"))?)?.mistake;
    let mut wrong = 0;
    for mistake in mistakes.iter().filter(|mistake| mistake.name.contains(&args.mistake)) {
        let outcome = plant(&workplace, &correct, mistake);
        wrong += usize::from(outcome.is_err());
        println!("| {} | {} |", mistake.name, outcome.unwrap_or_else(|error| format!("WRONG: {error:#}")));
    }
    ensure!(wrong == 0, "{wrong} of the mistakes were not reported, or not cured");
    Ok(())
}

/// The first CMake block of the page.
fn snippet() -> Result<String> {
    let page = fs::read_to_string(crate::repository().join("docs/cpp.md"))?;
    let block = page.split("```cmake\n").nth(1).and_then(|rest| rest.split("```").next());
    block.map(str::to_owned).context("docs/cpp.md has no CMake block")
}

fn plant(workplace: &Workplace, correct: &str, mistake: &Mistake) -> Result<String> {
    ensure!(correct.contains(&mistake.right), "CMakeLists.txt does not hold the text to replace");
    let lists = correct.replacen(&mistake.right, &mistake.wrong, 1);
    let mut project = Project { lists, variables: mistake.variables.clone() };
    let test = workplace.test(&project)?;
    let report = test.output;
    ensure!(!test.succeeded, "the test passed");
    ensure!(report.contains(&format!("[{}]", mistake.rule)) && report.contains(&mistake.says), "it said:\n{report}");
    let really = workplace.run_installed(&project)?;
    ensure!(!really.succeeded && really.output.contains(&mistake.shows), "the program said:\n{}", really.output);

    let applied = match &mistake.undo {
        Some(words) => {
            ensure!(report.contains(words), "the fix is another:\n{report}");
            project.lists = correct.to_owned();
            vec![words.clone()]
        }
        None => apply_first_fixes(&report, &mut project),
    };
    if applied.is_empty() {
        bail!("there is no fix to apply:\n{report}");
    }
    workplace.passes(&project).with_context(|| format!("after {applied:?}"))?;
    Ok(format!("fails as {}; passes and runs after `{}`", mistake.rule, applied.join("`, `")))
}

/// Carries out the first fix of each finding: its lines for CMake, or the command on the line below it.
fn apply_first_fixes(report: &str, project: &mut Project) -> Vec<String> {
    let mut applied = Vec::new();
    let mut lines = report.lines().map(str::trim);
    while let Some(fix) = lines.find(|line| line.starts_with("Fix")) {
        for addition in fix.split("in CMakeLists.txt, add `").skip(1).filter_map(|rest| rest.split('`').next()) {
            project.lists += &format!("{addition}\n");
            applied.push(addition.to_owned());
        }
        if let Some(command) = fix.ends_with(':').then(|| lines.next()).flatten() {
            project.variables += &format!("\n{command}");
            applied.push(command.to_owned());
        }
    }
    applied
}

impl Workplace<'_> {
    fn prepare(&self, sources: &Path) -> Result<()> {
        fs::create_dir_all(self.folder.join("project"))?;
        for (prefix, package) in [("libtorch", LIBTORCH), ("earlier", EARLIER_LIBTORCH)] {
            self.must(&format!("[ -d {prefix} ] || micromamba create -qy -p ./{prefix} -c conda-forge '{package}'"))?;
        }
        self.must("[ -x tools/bin/cmake ] || { python3 -m venv tools && tools/bin/pip install -q cmake; }")?;
        self.must(&format!("cp -p '{}'/*.cpp project", sources.display()))
    }

    fn passes(&self, project: &Project) -> Result<()> {
        let test = self.test(project)?;
        ensure!(test.succeeded, "the test failed:\n{}", test.output);
        let really = self.run_installed(project)?;
        ensure!(really.succeeded, "the program failed:\n{}", really.output);
        Ok(())
    }

    /// Builds the project, and runs its tests.
    fn test(&self, project: &Project) -> Result<Outcome> {
        fs::write(self.folder.join("project/CMakeLists.txt"), &project.lists)?;
        self.must("cmake -S project -B build -DCMAKE_PREFIX_PATH=$PWD/libtorch -DABILINT=\"$ABILINT\"")?;
        self.must("cmake --build build --parallel 2")?;
        self.shell(&format!("{}\nctest --test-dir build --output-on-failure", project.variables))
    }

    /// Runs what the test has installed, with the build folder out of the way.
    fn run_installed(&self, project: &Project) -> Result<Outcome> {
        self.must("mv build moved")?;
        let outcome = self.shell(&format!("{}\nmoved/stage/bin/serve", project.variables));
        self.must("mv moved build")?;
        outcome
    }

    fn must(&self, script: &str) -> Result<()> {
        let outcome = self.shell(script)?;
        ensure!(outcome.succeeded, "`{script}` failed:\n{}", outcome.output);
        Ok(())
    }

    fn shell(&self, script: &str) -> Result<Outcome> {
        let mut command = process::without_loader_variables("bash");
        command.args([
            "-c",
            &format!("exec 2>&1; ulimit -c 0; PATH=$PWD/tools/bin:$PATH; EARLIER=$PWD/earlier\n{script}"),
        ]);
        let output = process::capture(command.env("ABILINT", self.abilint).current_dir(&self.folder))?;
        Ok(Outcome { output: String::from_utf8_lossy(&output.stdout).into_owned(), succeeded: output.status.success() })
    }
}
