//! `abilint.toml`, or `[tool.abilint]` in `pyproject.toml`: the nearest one, with flags above it.
//!
//! Users keep these files, so a key that has been released must keep its meaning.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::Stop;
use super::args::{self, FailOn};
use crate::files::{self, Files, LARGEST_TOML};
use crate::knowledge::Release;
use crate::report::Format;
use crate::target::Root;
use crate::verdict::Ignore;
use crate::{checks, text};

/// The configuration of abilint. Paths are relative to the file, and flags override these keys.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(title = "abilint"))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Keys {
    /// What to check when no target is given. The last component may hold `*`.
    targets: Vec<PathBuf>,
    /// The declared order of imports.
    import: Vec<String>,
    /// A .py or .ipynb file whose imports are the declared order.
    script: Option<PathBuf>,
    /// Wheels, or folders of them, to treat as installed.
    with: Vec<PathBuf>,
    /// The interpreter, for a target that does not name one.
    python: Option<PathBuf>,
    /// The program that opens the target's plug-ins, or embeds its Python.
    host: Option<PathBuf>,
    /// The folder that is the system's /.
    root: Option<PathBuf>,
    /// The systems on which the targets are judged: root folders, saved images, or names such as "ubuntu:22.04".
    on: Option<Systems>,
    /// Replaces LD_LIBRARY_PATH.
    library_path: Option<Vec<PathBuf>>,
    /// Replaces LD_PRELOAD.
    preload: Vec<PathBuf>,
    /// The NVIDIA driver of the deployment machine, such as "535.104.05", or "none".
    #[cfg_attr(test, schemars(with = "Option<String>", skip_serializing))]
    cuda_driver: Option<Spanned<String>>,
    /// The GPUs of the deployment machine, such as "sm_90", "9.0" or "H100".
    #[cfg_attr(test, schemars(with = "Vec<String>", skip_serializing))]
    gpu: Vec<Spanned<String>>,
    /// The form of the report.
    format: Option<Format>,
    /// The least severity that gives exit status 1.
    fail_on: Option<FailOn>,
    /// Give exit status 1 if anything could not be inspected.
    fail_on_unchecked: bool,
    /// A file of accepted findings, written by --write-baseline.
    baseline: Option<PathBuf>,
    /// The newest glibc that the project's own files may need, such as "2.28".
    #[cfg_attr(test, schemars(with = "Option<String>", skip_serializing))]
    max_glibc: Option<Spanned<String>>,
    /// The newest GLIBCXX version that the project's own files may need, such as "3.4.25".
    #[cfg_attr(test, schemars(with = "Option<String>", skip_serializing))]
    max_glibcxx: Option<Spanned<String>>,
    /// Let --project, and so the pre-commit hook, pass when nothing is built.
    allow_unbuilt: bool,
    /// Findings to count and not report.
    #[cfg_attr(test, schemars(with = "Vec<IgnoreKeys>", skip_serializing))]
    ignore: Vec<Spanned<IgnoreKeys>>,
}

/// One system, or a list of them.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a system, or a list of them")]
enum Systems {
    One(PathBuf),
    Many(Vec<PathBuf>),
}

/// Matches the findings that have all of the given rule, package and library.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Ignore"))]
#[serde(deny_unknown_fields)]
struct IgnoreKeys {
    /// A rule's name. It also matches a finding that lists the rule under "also".
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    rule: Option<Spanned<String>>,
    /// A distribution's name. It may hold `*`.
    package: Option<String>,
    /// A file's name, with or without its hash and version. It may hold `*`.
    library: Option<String>,
    /// Why the finding is acceptable.
    reason: String,
}

#[derive(Default)]
pub struct Config {
    /// `None` if there is no file.
    pub file: Option<PathBuf>,
    source: String,
    keys: Keys,
}

impl Config {
    pub fn load(scenario: &args::Scenario) -> Result<Self, Stop> {
        let files = Files::native();
        match &scenario.config {
            _ if scenario.no_config => Ok(Self::default()),
            Some(file) => Self::read(&files, &files.absolute(file))?
                .ok_or_else(|| Stop::about(file, "it has no [tool.abilint] table")),
            None => {
                let paths = files
                    .working_folder()
                    .ancestors()
                    .flat_map(|folder| ["abilint.toml", "pyproject.toml"].map(|name| folder.join(name)));
                paths
                    .filter(|file| files.resolve(file).is_ok())
                    .find_map(|file| Self::read(&files, &file).transpose())
                    .unwrap_or_else(|| Ok(Self::default()))
            }
        }
    }

    fn read(files: &Files, file: &Path) -> Result<Option<Self>, Stop> {
        #[derive(Deserialize)]
        struct Project {
            tool: Option<Tools>,
        }
        #[derive(Deserialize)]
        struct Tools {
            abilint: Option<Keys>,
        }
        let source =
            files.read_text_within(file, LARGEST_TOML).map_err(|error| Stop::about(file, files::cause(&error)))?;
        let mut config = Self { file: Some(file.to_owned()), source, keys: Keys::default() };
        let keys = match file.ends_with("pyproject.toml") {
            // Another tool's broken file is not abilint's to complain about.
            true if !config.source.contains("abilint") => Ok(None),
            true => toml::from_str::<Project>(&config.source).map(|project| project.tool?.abilint),
            false => toml::from_str(&config.source).map(Some),
        };
        let Some(keys) =
            keys.map_err(|error| config.mistake(error.span().unwrap_or(0..0), reworded(error.message())))?
        else {
            return Ok(None);
        };
        config.keys = keys;
        Ok(Some(config))
    }

    pub fn folder(&self) -> Option<&Path> {
        self.file.as_ref()?.parent()
    }

    pub fn has_targets(&self) -> bool {
        !self.keys.targets.is_empty()
    }

    /// The configured targets. A pattern stands for the names that match it, which may be none.
    pub fn targets(&self, root: &Root) -> Option<Vec<PathBuf>> {
        let expand = |target: &PathBuf| {
            // Only a path from the configuration's own folder may lie beside a root.
            let list = if target.is_absolute() { Root::list_inside } else { Root::list };
            let pattern = text::file_name(target);
            let target = self.path(target);
            match target.parent() {
                Some(folder) if pattern.contains('*') => {
                    let names = list(root, &Path::new(".").join(folder));
                    let matching = names.iter().filter(|name| text::matches(&pattern, &name.to_string_lossy()));
                    matching.map(|name| folder.join(name)).collect()
                }
                _ => vec![target],
            }
        };
        self.has_targets().then(|| self.keys.targets.iter().flat_map(expand).collect())
    }

    /// Fills in the options that no flag has set.
    pub fn fill_scenario(&self, scenario: &mut args::Scenario) -> Result<(), Stop> {
        let keys = &self.keys;
        let path = |path: &PathBuf| self.path(path);
        if scenario.imports.is_empty() && scenario.script.is_none() {
            scenario.imports = keys.import.clone();
            scenario.script = keys.script.as_ref().map(path);
        }
        if scenario.with.is_empty() {
            scenario.with = keys.with.iter().map(path).collect();
        }
        let system = &mut scenario.system;
        // Each of these says which system is meant, so a flag for one overrides the keys of all.
        if scenario.on.is_empty() && system.root.is_none() && scenario.pid.is_none() {
            let systems = match &keys.on {
                Some(Systems::One(one)) => std::slice::from_ref(one),
                Some(Systems::Many(many)) => many,
                None => &[],
            };
            let is_name = |given: &Path| Release::named(&given.to_string_lossy()).is_some();
            scenario.on =
                systems.iter().map(|given| if is_name(given) { given.clone() } else { path(given) }).collect();
            system.root = keys.root.as_ref().map(path);
            if system.root.is_some() && !systems.is_empty() {
                return Err(Stop::Plain(format!("{}: `on` and `root` cannot both be set", self.shown())));
            }
        }
        // These name things in the inspected system, which under a root is not where the file is.
        let is_rooted = system.root.is_some();
        let inside = |entry: &PathBuf| {
            if is_rooted || entry.to_string_lossy().starts_with('$') {
                entry.clone()
            } else {
                self.folder().unwrap_or(Path::new("")).join(entry)
            }
        };
        let named = |entry: &PathBuf| if entry.iter().count() == 1 { entry.clone() } else { inside(entry) };
        let listed = keys.library_path.as_ref().map(|entries| {
            entries
                .iter()
                .map(|entry| inside(entry).into_os_string())
                .collect::<Vec<_>>()
                .join(":".as_ref() as &std::ffi::OsStr)
        });
        system.library_path = system.library_path.take().or(listed);
        if system.preload.is_empty() {
            system.preload = keys.preload.iter().map(|entry| named(entry).into()).collect();
        }
        let interpreter = |name: &PathBuf| {
            let beside = inside(name);
            if beside.is_file() || beside.join("bin").is_dir() { beside } else { named(name) }
        };
        scenario.python = scenario.python.take().or(keys.python.as_ref().map(interpreter));
        let program = |name: &PathBuf| if inside(name).is_file() { inside(name) } else { named(name) };
        scenario.host = scenario.host.take().or(keys.host.as_ref().map(program));
        scenario.cuda_driver = scenario.cuda_driver.take().or(self.parsed(keys.cuda_driver.iter(), str::parse)?.pop());
        let gpus = self.parsed(keys.gpu.iter(), str::parse)?;
        if scenario.gpus.is_empty() {
            scenario.gpus = gpus;
        }
        Ok(())
    }

    pub fn fill_check(&self, check: &mut args::Check) -> Result<(), Stop> {
        self.fill_scenario(&mut check.scenario)?;
        let keys = &self.keys;
        let policy = &mut check.policy;
        check.allow_unbuilt |= keys.allow_unbuilt;
        check.format = check.format.or(keys.format);
        policy.fail_on = policy.fail_on.or(keys.fail_on);
        policy.fail_on_unchecked |= keys.fail_on_unchecked;
        policy.baseline = policy.baseline.take().or(self.baseline());
        policy.max_glibc = policy.max_glibc.take().or(self.parsed(keys.max_glibc.iter(), args::glibc_limit)?.pop());
        policy.max_glibcxx =
            policy.max_glibcxx.take().or(self.parsed(keys.max_glibcxx.iter(), args::glibcxx_limit)?.pop());
        Ok(())
    }

    pub fn baseline(&self) -> Option<PathBuf> {
        self.keys.baseline.as_ref().map(|path| self.path(path))
    }

    pub fn ignores(&self) -> Result<Vec<Ignore>, Stop> {
        let ignore = |entry: &Spanned<IgnoreKeys>| {
            let IgnoreKeys { rule, package, library, reason } = entry.get_ref();
            let rule = self.parsed(rule.iter(), checks::rule)?.pop().map(|rule| rule.name.to_owned());
            if reason.trim().is_empty() || (rule.is_none() && package.is_none() && library.is_none()) {
                return Err(self.mistake(
                    entry.span(),
                    "an ignore needs a `reason`, and at least one of `rule`, `package` and `library`".to_owned(),
                ));
            }
            let line = text::line_number(&self.source, entry.span().start);
            Ok(Ignore {
                rule,
                package: package.clone(),
                library: library.clone(),
                written_at: Some(format!("{}:{line}", self.shown())),
            })
        };
        self.keys.ignore.iter().map(ignore).collect()
    }

    /// A path of the file, as seen from the working folder.
    fn path(&self, path: &Path) -> PathBuf {
        match self.folder() {
            Some(folder) if std::env::current_dir().ok().as_deref() != Some(folder) => folder.join(path),
            _ => path.to_owned(),
        }
    }

    fn shown(&self) -> String {
        self.file
            .as_ref()
            .and_then(|file| file.file_name())
            .map(|name| self.path(name.as_ref()).display().to_string())
            .unwrap_or_default()
    }

    fn parsed<'a, T>(
        &self,
        values: impl Iterator<Item = &'a Spanned<String>>,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Vec<T>, Stop> {
        values.map(|value| parse(value.get_ref()).map_err(|message| self.mistake(value.span(), message))).collect()
    }

    fn mistake(&self, range: Range<usize>, message: String) -> Stop {
        Stop::Mistake { file: self.shown(), source: self.source.clone(), range, message }
    }
}

/// Turns serde's list of every key into the one that was probably meant.
fn reworded(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.strip_prefix("unknown field"), quoted.next()) {
        (Some(_), Some("tool")) => "[tool.abilint] is for pyproject.toml; here the keys stand at the top".to_owned(),
        (Some(_), Some(key)) => {
            let known: Vec<&str> = quoted.collect();
            let hint = Some(text::suggestion(key, &known)).filter(|hint| !hint.is_empty());
            format!("unknown key `{key}`{}", hint.unwrap_or_else(|| format!("; the keys are {}", known.join(", "))))
        }
        // As a number, 2.30 would be 2.3.
        (None, Some(_)) if message.ends_with("expected a string") => format!("{message}; put it in quotes"),
        _ if message.contains("expected struct IgnoreKeys") => {
            "an ignore is a table, such as { rule = \"duplicate-openmp\", reason = \"...\" }".to_owned()
        }
        _ => message
            .replace("missing field", "missing key")
            .replace("unknown variant", "unknown value")
            .replace("a sequence", "a list"),
    }
}
