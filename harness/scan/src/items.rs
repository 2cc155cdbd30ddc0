//! Splits tokens into the few kinds of item that the scan needs.
//!
//! This is not a full parser. It skips function bodies, which keeps a build quick, and it accepts
//! the inside of a macro, which need not be valid Rust.

use crate::attribute::{Attribute, not_all, predicate, requirements};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub struct Item {
    pub attributes: Vec<Attribute>,
    /// The `cfg` predicates that must hold for it to be compiled.
    pub conditions: Vec<String>,
    pub kind: Kind,
}

pub enum Kind {
    /// A function. It has no name if a macro's `$variable` supplies that.
    Function(Option<String>),
    /// A module, with its contents if they are inline.
    Module(String, Option<TokenStream>),
    /// The tree that follows `use`.
    Use(TokenStream),
    /// A `macro_rules!` definition.
    Definition(String, TokenStream),
    /// A call of the macro whose path ends in that name.
    Call(String, TokenStream),
    /// A `$variable` that ends its group and so is a whole item, as in `$(#[cfg(unix)] $item)*`.
    Variable,
    /// Any other group, which may hold items if it is inside a macro.
    Group(TokenStream),
}

/// The contents of a module or of a macro.
#[derive(Default)]
pub struct Items {
    /// The predicates of its `#![cfg(…)]` attributes.
    pub conditions: Vec<String>,
    pub items: Vec<Item>,
}

impl Items {
    pub fn parse(tokens: TokenStream) -> Self {
        use TokenTree::{Group, Ident, Punct};
        let tokens = Vec::from_iter(tokens);
        let mut parsed = Self::default();
        let mut attributes = Vec::new();
        // After an `else`, as in `cfg_if!`, these say that no earlier branch was taken.
        let mut earlier_branches = Vec::new();
        let mut rest = tokens.as_slice();
        while !rest.is_empty() {
            let (length, kind) = match rest {
                [Punct(hash), Punct(bang), Group(group), ..]
                    if hash.as_char() == '#' && bang.as_char() == '!' =>
                {
                    parsed
                        .conditions
                        .extend(requirements(&Attribute::parse(group.stream())));
                    (3, None)
                }
                [Punct(hash), Group(group), ..] if hash.as_char() == '#' => {
                    attributes.extend(Attribute::parse(group.stream()));
                    (2, None)
                }
                [Punct(end), ..] if end.as_char() == ';' => {
                    attributes.clear();
                    (1, None)
                }
                [Ident(word), ..] if word == "else" => {
                    let previous = parsed
                        .items
                        .last()
                        .map(|branch| requirements(&branch.attributes));
                    let previous = previous.filter(|conditions| !conditions.is_empty());
                    earlier_branches.extend(previous.as_deref().map(not_all));
                    (1, None)
                }
                _ => item_at(rest),
            };
            let ends_item = is_end(&rest[length - 1]);
            rest = &rest[length..];
            let Some(kind) = kind else { continue };
            // `pub(crate)` and `$(#[$meta])*` stand between attributes and the item that has them.
            let is_prefix = !ends_item && matches!(kind, Kind::Group(_));
            parsed.items.push(Item {
                conditions: [earlier_branches.clone(), requirements(&attributes)].concat(),
                attributes: if is_prefix {
                    Vec::new()
                } else {
                    std::mem::take(&mut attributes)
                },
                kind,
            });
            if !matches!(rest.first(), Some(Ident(word)) if word == "else") {
                earlier_branches.clear();
            }
        }
        parsed
    }

    /// Reads the arms of `cfg_select!`, each of which is `predicate => { items }`.
    pub fn parse_arms(tokens: TokenStream) -> Self {
        let tokens = Vec::from_iter(tokens);
        let (mut parsed, mut earlier_arms) = (Self::default(), Vec::new());
        for arm in tokens.split_inclusive(is_end) {
            let [head @ .., _equals, _arrow, TokenTree::Group(body)] = arm else {
                continue;
            };
            let head = head
                .iter()
                .filter(|token| !is_punct(token, ','))
                .cloned()
                .collect();
            let own = Vec::from_iter(predicate(&head).filter(|text| text != "_"));
            parsed.items.push(Item {
                attributes: Vec::new(),
                conditions: [&earlier_arms[..], &own].concat(),
                kind: Kind::Group(body.stream()),
            });
            earlier_arms.push(not_all(&own));
        }
        parsed
    }
}

/// The item that `tokens` start with, if any, and how many tokens to move on by.
fn item_at(tokens: &[TokenTree]) -> (usize, Option<Kind>) {
    use TokenTree::{Group, Ident};
    let through = |is_last: fn(&TokenTree) -> bool| {
        tokens
            .iter()
            .position(is_last)
            .map_or(tokens.len(), |at| at + 1)
    };
    let (length, kind) = match tokens {
        [Ident(word), Ident(name), ..] if word == "fn" => {
            (through(is_end), Kind::Function(Some(name.to_string())))
        }
        [Ident(word), next, ..] if word == "fn" && is_punct(next, '$') => {
            (through(is_end), Kind::Function(None))
        }
        [Ident(word), Ident(name), Group(body), ..] if word == "mod" => {
            (3, Kind::Module(name.to_string(), Some(body.stream())))
        }
        [Ident(word), Ident(name), ..] if word == "mod" => {
            (2, Kind::Module(name.to_string(), None))
        }
        [Ident(word), tree @ ..] if word == "use" => {
            let tree = tree.iter().take_while(|token| !is_punct(token, ';'));
            (
                through(|token| is_punct(token, ';')),
                Kind::Use(tree.cloned().collect()),
            )
        }
        [Ident(word), _bang, Ident(name), Group(body), ..] if word == "macro_rules" => {
            (4, Kind::Definition(name.to_string(), body.stream()))
        }
        [Ident(name), bang, Group(body), ..] if is_punct(bang, '!') => {
            (3, Kind::Call(name.to_string(), body.stream()))
        }
        [dollar, Ident(_)] if is_punct(dollar, '$') => (2, Kind::Variable),
        [Group(group), ..] => (1, Kind::Group(group.stream())),
        _ => return (1, None),
    };
    (length, Some(kind))
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

/// Every item ends with `;` or with a pair of braces.
fn is_end(token: &TokenTree) -> bool {
    is_punct(token, ';')
        || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}
