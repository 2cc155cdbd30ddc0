//! `cases(name = […])`: the values of one parameter, and the names that they give their tests.

use proc_macro2::{Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Error, Expr, ExprArray, Lit, Result};

/// One list of `cases(…)`.
pub struct Axis {
    /// The parameter that it feeds.
    pub parameter: Ident,
    /// Its expressions.
    pub values: Vec<Expr>,
    /// The name of each, such as `len_1000`.
    pub labels: Vec<String>,
}

impl Axis {
    /// Reads `name = […]` and adds it to `axes`.
    pub fn parse_into(axes: &mut Vec<Self>, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let parameter = meta.path.require_ident()?.unraw();
        if axes.iter().any(|axis| axis.parameter == parameter) {
            return Err(meta.error(format!("`{parameter}` is given twice; join the two lists")));
        }
        let shape = || format!("list at least one value in brackets: `{parameter} = [1, 2]`");
        if !meta.input.peek2(syn::token::Bracket) {
            return Err(meta.error(shape()));
        }
        let values: Vec<Expr> = meta
            .value()?
            .parse::<ExprArray>()?
            .elems
            .into_iter()
            .collect();
        if values.is_empty() {
            return Err(meta.error(shape()));
        }
        let prefix = parameter.to_string();
        let label = |value| format!("{}_{}", prefix.trim_start_matches('_'), name(value));
        let labels: Vec<String> = values.iter().map(label).collect();
        let mut seen = HashSet::new();
        if let Some((value, label)) = values
            .iter()
            .zip(&labels)
            .find(|(_, label)| !seen.insert(*label))
        {
            let help = "remove one, or put it in a constant with a name of its own";
            return Err(Error::new_spanned(
                value,
                format!("two cases are both named `{label}`; {help}"),
            ));
        }
        axes.push(Self {
            parameter,
            values,
            labels,
        });
        Ok(())
    }
}

/// The words of `value`, joined so that a shell needs no quotes around them.
fn name(value: &Expr) -> String {
    let mut words = Vec::new();
    push_words(value.to_token_stream(), &mut words);
    let text = words.join("_");
    let parts: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|part| !part.is_empty())
        .collect();
    if parts.is_empty() {
        "empty".into()
    } else {
        parts.join("_")
    }
}

fn push_words(tokens: TokenStream, words: &mut Vec<String>) {
    let mut operator = String::new();
    let (mut after_name, mut after_value) = (false, false);
    for token in tokens {
        match &token {
            TokenTree::Group(group) => push_words(group.stream(), words),
            TokenTree::Ident(ident) => words.push(snake_case(&ident.unraw().to_string())),
            TokenTree::Literal(literal) => words.push(literal_text(Lit::new(literal.clone()))),
            TokenTree::Punct(punct) => {
                operator.push(punct.as_char());
                if punct.spacing() == Spacing::Joint {
                    continue;
                }
                match std::mem::take(&mut operator).as_str() {
                    // A path goes by its last segment.
                    "::" if after_name => drop(words.pop()),
                    "-" if !after_value => words.push("neg".into()),
                    other => words.push(operator_word(other).into()),
                }
            }
        }
        after_name = matches!(token, TokenTree::Ident(_));
        after_value = !matches!(token, TokenTree::Punct(_));
    }
}

fn operator_word(operator: &str) -> &'static str {
    match operator {
        "+" => "plus",
        "-" => "minus",
        "*" => "times",
        "/" => "over",
        "<<" => "shl",
        ">>" => "shr",
        _ => "",
    }
}

fn literal_text(literal: Lit) -> String {
    match literal {
        Lit::Int(number) => number.base10_digits().into(),
        Lit::Float(number) => number.base10_digits().replace('-', "_neg_"),
        Lit::Str(text) => text.value(),
        Lit::Char(character) => character.value().into(),
        other => other.to_token_stream().to_string(),
    }
}

/// `StreamOrdered` and `STREAM_ORDERED` both give `stream_ordered`.
fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let follows_lower = index > 0 && letters[index - 1].is_lowercase();
        let starts_word = letters
            .get(index + 1)
            .is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (follows_lower || starts_word) {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_named_by_their_words() {
        for (value, expected) in [
            ("1_000usize", "1000"),
            ("0x10", "16"),
            ("-1", "neg_1"),
            ("0.5f32", "0_5"),
            ("1e-3", "1e_neg_3"),
            ("true", "true"),
            ("\"two words!\"", "two_words"),
            ("\"\"", "empty"),
            ("kit::Allocator::StreamOrdered", "stream_ordered"),
            ("Mode::HTTPServer", "http_server"),
            ("Type::F32", "f32"),
            ("u32::MAX", "max"),
            ("BLOCK_SIZE - 1", "block_size_minus_1"),
            ("(1 << 20) + 1", "1_shl_20_plus_1"),
            ("(3, -4)", "3_neg_4"),
            ("Some(Shape::Square)", "some_square"),
            ("r#type", "type"),
        ] {
            assert_eq!(
                super::name(&syn::parse_str(value).unwrap()),
                expected,
                "{value}"
            );
        }
    }
}
