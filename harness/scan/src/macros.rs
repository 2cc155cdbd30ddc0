//! The crate's own `macro_rules!` macros, and what calling them does to tests.

use crate::found::{ForeignTest, Risk};
use std::path::PathBuf;

/// One `macro_rules!`.
#[derive(Default)]
pub struct Definition {
    pub name: String,
    pub module: String,
    /// The predicates that it puts on the items passed to it, as in `#[cfg(unix)] $item`.
    pub wraps_in: Vec<String>,
    /// The tests that it writes.
    pub tests: Vec<ForeignTest>,
    /// The macros that it calls.
    pub calls: Vec<Call>,
}

/// One call of a macro where an item can stand.
pub struct Call {
    pub name: String,
    pub module: String,
    pub conditions: Vec<String>,
    pub file: PathBuf,
}

/// The definitions that a call of `name` in `module` may mean. Those of the module itself or of one
/// around it are preferred to those elsewhere in the crate.
pub fn lookup<'a>(all: &'a [Definition], name: &str, module: &str) -> Vec<&'a Definition> {
    let (near, far): (Vec<_>, Vec<_>) = all
        .iter()
        .filter(|definition| definition.name == name)
        .partition(|definition| module.starts_with(&definition.module));
    if near.is_empty() { far } else { near }
}

/// The tests that `call` writes with libtest's attribute. They are all named after the macro, since
/// their own names depend on its arguments.
pub fn tests_of(call: &Call, all: &[Definition]) -> Vec<ForeignTest> {
    let mut tests = Vec::new();
    let mut seen = vec![call.name.as_str()];
    let mut pending = vec![(call.name.as_str(), call.conditions.clone())];
    while let Some((name, conditions)) = pending.pop() {
        for definition in lookup(all, name, &call.module) {
            let lost = definition
                .tests
                .iter()
                .filter(|test| test.risk != Risk::Unknown);
            tests.extend(lost.map(|test| ForeignTest {
                module: call.module.clone(),
                name: format!("{}!", call.name),
                attribute: test.attribute.clone(),
                conditions: [&conditions[..], &test.conditions].concat(),
                file: call.file.clone(),
                risk: Risk::LostIfExpanded,
            }));
            for inner in &definition.calls {
                if !seen.contains(&inner.name.as_str()) {
                    seen.push(&inner.name);
                    pending.push((&inner.name, [&conditions[..], &inner.conditions].concat()));
                }
            }
        }
    }
    tests
}
