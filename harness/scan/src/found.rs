use std::path::PathBuf;

/// How sure it is that a test is lost in a target with `harness = false`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Risk {
    /// The attribute is known to expand to libtest's own.
    Lost,
    /// The attribute is known to expand to libtest's own, but it is inside a macro. That macro may
    /// leave the function out or replace the attribute.
    LostIfExpanded,
    /// The attribute looks like a test attribute. It may expand to ours or to libtest's.
    Unknown,
}

/// A function with another crate's test attribute, or a call of a macro that writes such functions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForeignTest {
    /// The path of its module with `::` after each part. It is empty at the crate root.
    pub module: String,
    /// The function's name, or the macro's followed by `!`.
    pub name: String,
    /// The attribute's path, with imports resolved, such as `tokio::test`.
    pub attribute: String,
    /// The `cfg` predicates that must all hold for it to be compiled, outermost first.
    pub conditions: Vec<String>,
    /// The file that it is in.
    pub file: PathBuf,
    /// How sure it is to be lost.
    pub risk: Risk,
}

impl ForeignTest {
    /// Its name with its module, as libtest would list it.
    pub fn path(&self) -> String {
        format!("{}{}", self.module, self.name)
    }
}
