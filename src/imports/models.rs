//! Runs the models of `rules/models`, which stand for the modules that find and open libraries.

use super::evaluator::{Eval, Evaluator};
use super::frame::Frame;
use super::heap::SpaceKind;
use super::request::Loader;
use super::value::{Origin, OriginKind, Scope, SpaceId};
use crate::knowledge;

impl<'a, L: Loader> Evaluator<'a, L> {
    /// A model's names, for the evaluator's own use.
    pub(super) fn model(&mut self, name: &str) -> Option<SpaceId> {
        let (space, code) = self.model_space(name)?;
        let mark = self.mark();
        let _ = self.run_model(name, space, code);
        self.exits.truncate(mark.exits);
        self.heap.branches.here = mark.branch;
        Some(space)
    }

    /// A model's names, with its code if that has still to be run.
    pub(super) fn model_space(&mut self, name: &str) -> Option<(SpaceId, Option<&'static str>)> {
        let (name, code) = knowledge::model(name)?;
        if let Some(&space) = self.models.get(name) {
            return Some((space, None));
        }
        let space =
            if name == "builtins" { self.builtins } else { self.heap.new_space(SpaceKind::Module(name.into())) };
        self.models.insert(name, space);
        Some((space, Some(code)))
    }

    pub(super) fn run_model(&mut self, name: &str, space: SpaceId, code: Option<&str>) -> Eval<()> {
        let Some(source) = code.and_then(|code| self.world.sources.snippet(code).ok()) else { return Ok(()) };
        let origin = Origin { module: name.into(), file: None, source, kind: OriginKind::Model };
        // What a model loads, it loads for the module that imports it.
        let site = self.importer.site.clone();
        let outer = self.enter_module(self.importer.module.clone());
        self.importer.site = site;
        let frame = Frame::of(Scope::of(space, origin));
        let result = self.in_frame(frame, |this| this.module_body(source.top.statements())).0;
        self.leave_module(outer);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::super::source::Source;
    use crate::knowledge;

    #[test]
    fn every_model_parses_and_is_listed() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules/models")).unwrap();
        let names = folder.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        assert_eq!(
            names.filter(|name| name.ends_with(".py") && name != "__init__.py").count(),
            knowledge::MODELS.len()
        );
        for name in knowledge::MODELS {
            assert_eq!(Source::parse(knowledge::model(name).unwrap().1.to_owned()).err(), None, "{name}");
        }
    }
}
