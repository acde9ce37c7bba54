//! The order of imports that the user declares.

use std::sync::Arc;

use super::root::locate;
use super::{Error, Options};
use crate::files::{self, LARGEST_TEXT};
use crate::imports::Script;
use crate::python::{Environment, import_base};
use crate::scenario::Declared;

/// The process that `--import` or `--script` declares.
pub fn declared(environment: &Environment, options: &Options) -> Result<Option<Declared>, Error> {
    if let Some(path) = options.script.as_ref()
        && environment.interpreter.is_some()
    {
        let (files, file) = locate(&environment.files, path);
        let bytes = files
            .file(&file)
            .and_then(|file| file.read_all(LARGEST_TEXT))
            .map_err(|error| Error::about(path, files::cause(&error)))?;
        let file = files.absolute(&file);
        let mut script = Script::parse(&file, &bytes).map_err(|reason| Error::about(path, reason))?;
        let package = file.parent().and_then(|folder| folder.strip_prefix(import_base(&files, &file)).ok()?.to_str());
        script.package = package.filter(|package| !package.is_empty()).map(|package| package.replace('/', "."));
        return Ok(Some(Declared { imports: Vec::new(), script: Some(Arc::new(script)) }));
    }
    let imports: Vec<String> =
        options.imports.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
    if let Some(name) = imports.iter().find(|name| !environment.has_module(name)) {
        let hint = environment.nearest_module(name).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        return Err(Error(format!("--import: the target has no module `{name}`{hint}")));
    }
    Ok((!imports.is_empty()).then_some(Declared { imports, script: None }))
}

/// The same process in an earlier state, which may lack some of its modules.
pub fn declared_earlier(environment: &Environment, options: &Options) -> Result<Option<Declared>, Error> {
    if options.imports.is_empty() {
        return declared(environment, options);
    }
    let imports = options.imports.iter().map(|name| name.trim().to_owned()).filter(|name| environment.has_module(name));
    Ok(Some(Declared { imports: imports.collect(), script: None }))
}
