//! One walk over a crate's files, from its root through its modules.

use crate::attribute::{Attribute, Expansion, expansion, not_all};
use crate::found::{ForeignTest, Risk};
use crate::imports::Imports;
use crate::items::{Item, Items, Kind};
use crate::macros::{self, Call, Definition};
use crate::prefilter;
use crate::serial::Serial;
use proc_macro2::TokenStream;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Where in the crate the walk is.
#[derive(Clone, Default)]
struct Scope {
    module: String,
    conditions: Vec<String>,
    imports: Imports,
    /// The files that led here, with the current one last.
    files: Vec<PathBuf>,
    /// The folder in which `mod NAME;` is looked for.
    modules: PathBuf,
    /// The folder that `#[path]` starts from.
    paths: PathBuf,
    /// Whether this is inside a macro's call or definition.
    in_macro: bool,
    /// The index of the definition that this is inside.
    definition: Option<usize>,
}

impl Scope {
    fn requiring(&self, conditions: &[String]) -> Self {
        let mut scope = self.clone();
        scope.conditions.extend_from_slice(conditions);
        scope
    }

    fn file(&self) -> PathBuf {
        self.files.last().cloned().unwrap_or_default()
    }
}

/// What a walk has found.
#[derive(Default)]
pub struct Walk<'a> {
    /// The macros that an earlier walk found. Without them, files are prefiltered.
    known_macros: Option<&'a [Definition]>,
    /// The canonical paths of the crate's files.
    pub files: BTreeSet<PathBuf>,
    /// The tests outside macro definitions.
    pub tests: Vec<ForeignTest>,
    /// The calls outside macro definitions.
    pub calls: Vec<Call>,
    pub definitions: Vec<Definition>,
    /// Whether any test is inside a macro's call or definition.
    pub has_test_in_macro: bool,
    pub serial: Serial,
}

impl<'a> Walk<'a> {
    pub fn from_root(root: &Path, known_macros: Option<&'a [Definition]>) -> Self {
        let mut walk = Self {
            known_macros,
            ..Self::default()
        };
        walk.file(root, None, Scope::default());
        walk
    }

    /// Walks one file. Its modules are in `modules`, or else beside it. A file that is missing or
    /// malformed is passed over: either its module is switched off, or rustc reports it.
    fn file(&mut self, path: &Path, modules: Option<&Path>, mut scope: Scope) {
        let (Ok(real), Ok(text)) = (path.canonicalize(), fs::read_to_string(path)) else {
            return;
        };
        let is_cycle = scope
            .files
            .iter()
            .any(|open| open.canonicalize().is_ok_and(|open| open == real));
        self.files.insert(real);
        // An included file has the imports of its module, which may change what `#[test]` means.
        let may_skip = self.known_macros.is_none() && scope.imports.is_empty();
        if is_cycle || (may_skip && !prefilter::may_matter(&text)) {
            return;
        }
        let Ok(tokens) = text.trim_start_matches('\u{feff}').parse() else {
            return;
        };
        scope.paths = path.parent().unwrap_or(Path::new("")).into();
        scope.modules = modules.unwrap_or(&scope.paths).into();
        scope.files.push(path.into());
        self.items(Items::parse(tokens), scope);
    }

    fn items(&mut self, Items { conditions, items }: Items, mut scope: Scope) {
        scope.conditions.extend(conditions);
        scope.imports.extend(&items);
        for Item {
            attributes,
            conditions,
            kind,
        } in items
        {
            let inner = || scope.requiring(&conditions);
            match kind {
                Kind::Function(name) => self.function(name, &attributes, &conditions, &scope),
                Kind::Module(name, body) => self.module(&name, body, &attributes, inner()),
                Kind::Definition(name, body) => self.definition(name, body, inner()),
                Kind::Call(name, body) => self.call(name, body, inner()),
                Kind::Group(body) if scope.in_macro => self.items(Items::parse(body), inner()),
                Kind::Variable => {
                    if let Some(index) = scope.definition.filter(|_| !conditions.is_empty()) {
                        let all = format!("all({})", conditions.join(", "));
                        self.definitions[index].wraps_in.push(all);
                    }
                }
                Kind::Group(_) | Kind::Use(_) => {}
            }
        }
    }

    fn function(
        &mut self,
        name: Option<String>,
        attributes: &[Attribute],
        conditions: &[String],
        scope: &Scope,
    ) {
        // rstest_reuse's `#[template]` turns the function into a macro, and makes no test.
        if attributes
            .iter()
            .any(|attribute| attribute.path().ends_with(&["template".into()]))
        {
            return;
        }
        if let (Some(name), None) = (&name, scope.definition) {
            let path = format!("{}{name}", scope.module);
            self.serial
                .add_function(path, attributes, &scope.imports, scope.in_macro);
        }
        let mut marks = Vec::new();
        for attribute in attributes {
            for meaning in scope.imports.resolve(&attribute.path()) {
                if let Some(expansion) = expansion(&meaning.path, attribute.has_arguments()) {
                    let applies_if = [&attribute.conditions[..], &meaning.conditions].concat();
                    marks.push((expansion, meaning.path.join("::"), applies_if));
                }
            }
        }
        let (ours, foreign): (Vec<_>, Vec<_>) = marks
            .into_iter()
            .partition(|(expansion, ..)| *expansion == Expansion::Gputest);
        // Some attributes leave out libtest's when the function already has a test attribute.
        let is_always_ours = ours.iter().any(|(.., applies_if)| applies_if.is_empty());
        for (expansion, attribute, applies_if) in foreign {
            let risk = match (
                expansion == Expansion::Libtest && !is_always_ours,
                scope.in_macro,
            ) {
                (true, false) => Risk::Lost,
                (true, true) => Risk::LostIfExpanded,
                (false, _) => Risk::Unknown,
            };
            let mut conditions = [&scope.conditions, conditions, &applies_if].concat();
            if !is_always_ours {
                conditions.extend(ours.iter().map(|(.., applies_if)| not_all(applies_if)));
            }
            let test = ForeignTest {
                module: scope.module.clone(),
                name: name.clone().unwrap_or_default(),
                attribute,
                conditions,
                file: scope.file(),
                risk,
            };
            self.has_test_in_macro |= scope.in_macro;
            match scope.definition {
                Some(index) => self.definitions[index].tests.push(test),
                None => self.tests.extend(name.is_some().then_some(test)),
            }
        }
    }

    fn module(
        &mut self,
        name: &str,
        body: Option<TokenStream>,
        attributes: &[Attribute],
        mut scope: Scope,
    ) {
        scope.module += &format!("{name}::");
        self.serial
            .add_module(&scope.module, attributes, &scope.imports);
        scope.imports = Imports::default();
        // The first `#[path]` that applies decides where the module is.
        for attribute in attributes {
            let Some(path) = attribute.module_path() else {
                continue;
            };
            let (path, inner) = (
                scope.paths.join(path),
                scope.requiring(&attribute.conditions),
            );
            match &body {
                Some(body) => self.inline_module(body.clone(), path, inner),
                None => self.file(&path, None, inner),
            }
            if attribute.conditions.is_empty() {
                return;
            }
            scope.conditions.push(not_all(&attribute.conditions));
        }
        let folder = scope.modules.join(name.trim_start_matches("r#"));
        match body {
            Some(body) => self.inline_module(body, folder, scope),
            None => {
                self.file(&folder.with_extension("rs"), Some(&folder), scope.clone());
                self.file(&folder.join("mod.rs"), None, scope);
            }
        }
    }

    fn inline_module(&mut self, body: TokenStream, folder: PathBuf, mut scope: Scope) {
        (scope.modules, scope.paths) = (folder.clone(), folder);
        self.items(Items::parse(body), scope);
    }

    fn definition(&mut self, name: String, body: TokenStream, mut scope: Scope) {
        (scope.in_macro, scope.definition) = (true, Some(self.definitions.len()));
        self.definitions.push(Definition {
            name,
            module: scope.module.clone(),
            ..Definition::default()
        });
        self.items(Items::parse(body), scope);
    }

    fn call(&mut self, name: String, body: TokenStream, mut scope: Scope) {
        if name == "include" {
            if let Ok(path) = syn::parse2::<syn::LitStr>(body) {
                self.file(&scope.file().with_file_name(path.value()), None, scope);
            }
            return;
        }
        let items = if name == "cfg_select" {
            Items::parse_arms(body)
        } else {
            Items::parse(body)
        };
        let definitions =
            macros::lookup(self.known_macros.unwrap_or_default(), &name, &scope.module);
        let call = Call {
            name,
            module: scope.module.clone(),
            conditions: scope.conditions.clone(),
            file: scope.file(),
        };
        match scope.definition {
            Some(index) => self.definitions[index].calls.push(call),
            None => self.calls.push(call),
        }
        // A macro may put its items under several conditions in turn, and any of them will do.
        let wrappers: Vec<_> = definitions
            .iter()
            .flat_map(|definition| definition.wraps_in.clone())
            .collect();
        if !wrappers.is_empty() {
            scope
                .conditions
                .push(format!("any({})", wrappers.join(", ")));
        }
        scope.in_macro = true;
        self.items(items, scope);
    }
}
