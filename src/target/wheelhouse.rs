//! Takes from a folder of wheels what pip would take.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Error;
use crate::files::{self, Files, Gap};
use crate::python::Interpreter;
use crate::python::pip::WheelPicker;
use crate::python::wheel::{self, Wheel, WheelName};
use crate::text;

#[derive(Default)]
pub struct Picks {
    pub wheels: Vec<Wheel>,
    /// The source archives that pip would build.
    pub gaps: Vec<Gap>,
    pub refused: Vec<Error>,
}

pub fn wheels_in(files: &Files, folder: &Path) -> Result<Vec<PathBuf>, Gap> {
    let names = files.list(folder)?;
    Ok(names.iter().filter(|name| name.as_encoded_bytes().ends_with(b".whl")).map(|name| folder.join(name)).collect())
}

/// One wheel of each distribution. `place` is a wheel or a folder, and `given` is how the user spelled it.
pub fn pick(
    files: &Files,
    place: &Path,
    given: &Path,
    python: &Interpreter,
    pip: &WheelPicker,
) -> Result<Picks, Error> {
    files.resolve(place).map_err(|error| Error::about(given, files::cause(&error.into())))?;
    let paths = match files.is_folder(place) {
        true => wheels_in(files, place).map_err(|gap| Error::about(given, gap.reason))?,
        false => vec![place.to_owned()],
    };
    if paths.is_empty() {
        return Err(Error::about(given, "it holds no wheels"));
    }
    let mut picks = Picks::default();
    let mut names = Vec::new();
    for path in paths {
        match WheelName::parse(&path) {
            Ok(name) => names.push(name),
            Err(reason) => picks.refused.push(Error::about(&path, reason)),
        }
    }
    pip.sort(&mut names);
    let distributions: Vec<&[WheelName]> = names.chunk_by(|a, b| a.distribution == b.distribution).collect();
    let best: Vec<_> = distributions.into_par_iter().map(|names| best(files, names, python, pip)).collect();
    for wheel in best {
        match wheel {
            Ok(wheel) => picks.wheels.extend(wheel),
            Err(error) => picks.refused.push(error),
        }
    }
    for path in files.list(place).unwrap_or_default().into_iter().map(|name| place.join(name)) {
        let Some((distribution, version)) = wheel::source_release(&text::file_name(&path)) else { continue };
        let supersedes = |wheel: &Wheel| {
            wheel.name.distribution == distribution
                && wheel.name.version.as_ref() >= Some(&version)
                && pip.refusal(wheel).is_none()
        };
        if !picks.wheels.iter().any(supersedes) && files.is_file(&path) {
            let reason = "it is a source archive, which pip would build; make a wheel of it with `pip wheel`";
            picks.gaps.push(Gap::new(&files.absolute(&path), reason));
        }
    }
    Ok(picks)
}

/// The first that pip accepts. If it accepts none, the first is kept, so that its mismatch is reported.
fn best(files: &Files, names: &[WheelName], python: &Interpreter, pip: &WheelPicker) -> Result<Option<Wheel>, Error> {
    let mut first = None;
    for name in names {
        if first.is_some() && !pip.suits(name) {
            break;
        }
        let opened = files.file(&name.path).and_then(|file| Wheel::open(name.clone(), &file, python));
        let wheel = opened.map_err(|error| Error::about(&name.path, files::cause(&error)))?;
        if pip.refusal(&wheel).is_none() {
            return Ok(Some(wheel));
        }
        first.get_or_insert(wheel);
    }
    Ok(first)
}
