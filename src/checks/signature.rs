//! The phrases by which a crash log shows a kind of fault. Each rule lists its own.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signature {
    /// A message that only this kind of fault causes, so that it is a finding by itself.
    Message(&'static str),
    /// A function of the C++ runtime. A stack that has it in another file shows a private copy of the runtime.
    RuntimeCode(&'static str),
    /// A template of the standard library. A stack that has it in one file, called from another, shows a capture.
    Template(&'static str),
    /// A phrase that fits this kind of fault and a few others, so it only chooses among the findings of an environment.
    Hint(&'static str),
    /// Many other faults print it too, so it counts only beside the name of a file or a package.
    Common(&'static str),
}

impl Signature {
    pub fn phrase(self) -> &'static str {
        let (Self::Message(phrase)
        | Self::RuntimeCode(phrase)
        | Self::Template(phrase)
        | Self::Hint(phrase)
        | Self::Common(phrase)) = self;
        phrase
    }
}
