//! A module's `use` declarations, which decide what an attribute such as `#[test]` means there.
//!
//! Glob imports are not followed. One that brings in another `test` is a compile error already.

use crate::items::{Item, Kind};
use syn::UseTree;

/// A full path, which a name stands for where all of `conditions` hold.
#[derive(Clone)]
pub struct Meaning {
    pub path: Vec<String>,
    pub conditions: Vec<String>,
}

/// Each imported name with its meaning.
#[derive(Clone, Default)]
pub struct Imports(Vec<(String, Meaning)>);

impl Imports {
    /// Adds the `use` declarations among `items`.
    pub fn extend(&mut self, items: &[Item]) {
        for item in items {
            let Kind::Use(tokens) = &item.kind else {
                continue;
            };
            let is_leading_colon = |token: &_| matches!(token, proc_macro2::TokenTree::Punct(_));
            let tokens = tokens.clone().into_iter().skip_while(is_leading_colon);
            if let Ok(tree) = syn::parse2(tokens.collect()) {
                self.add(&tree, Vec::new(), &item.conditions);
            }
        }
    }

    fn add(&mut self, tree: &UseTree, mut path: Vec<String>, conditions: &[String]) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add(&step.tree, path, conditions);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add(tree, path.clone(), conditions);
                }
                return;
            }
            UseTree::Glob(_) => return,
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        if let Some(name) = alias.or_else(|| path.last().cloned()) {
            let conditions = conditions.to_vec();
            self.0.push((name, Meaning { path, conditions }));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What `path` may stand for. It stands for itself if no import has its first part.
    pub fn resolve(&self, path: &[String]) -> Vec<Meaning> {
        let imported = self.0.iter().filter(|(name, _)| Some(name) == path.first());
        let mut meanings: Vec<_> = imported
            .map(|(_, meaning)| Meaning {
                path: [&meaning.path, &path[1..]].concat(),
                conditions: meaning.conditions.clone(),
            })
            .collect();
        if meanings.is_empty() {
            meanings.push(Meaning {
                path: path.to_vec(),
                conditions: Vec::new(),
            });
        }
        meanings
    }
}
