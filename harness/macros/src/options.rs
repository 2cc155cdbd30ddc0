//! Reads the inside of `#[gpu_test(…)]` into constant `Setting`s, which cost no code to compile.

use crate::cases::Axis;
use crate::words::{self, CAPABILITIES, KINDS, Keys, TOOLS, variant};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Error, LitInt, LitStr, Result, Token};

const FLAGS: &[&str] = &[
    "host",
    "heavy",
    "uvm_heavy",
    "exclusive",
    "isolated",
    "blocking_launches",
];
const OTHERS: &[&str] = &[
    "requires",
    "skip_under",
    "expect",
    "allow",
    "timeout",
    "cases",
];

/// Pairs that contradict each other, and why.
const CONFLICTS: &[(&str, &str, &str)] = &[
    ("host", "requires", "a `host` test needs no GPU"),
    ("host", "expect", "a `host` test never runs under a tool"),
    ("heavy", "uvm_heavy", "each skips the test under every tool"),
];

/// What the attribute says.
#[derive(Default)]
pub struct Options {
    /// Variants of `gputest::__private::Setting`, without the path.
    pub settings: Vec<TokenStream>,
    /// The lists of `cases(…)`.
    pub axes: Vec<Axis>,
    /// Whether `host` is among them.
    pub host: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        if tokens.is_empty() {
            return Ok(options);
        }
        let mut keys = Keys::new("option", &[FLAGS, OTHERS]);
        let parser = syn::meta::parser(|meta| match keys.take(&meta)? {
            "requires" => options.requires(&meta),
            "skip_under" => options.skip_under(&meta),
            "expect" => options.expect(&meta),
            "allow" => options.allow(&meta),
            "timeout" => options.timeout(&meta),
            "cases" => list(&meta, "cases(len = [1, 1000])", |meta| {
                Axis::parse_into(&mut options.axes, &meta)
            }),
            flag => {
                let setting = variant(flag);
                options.settings.push(quote!(#setting));
                bare(&meta)
            }
        });
        parser.parse2(tokens)?;
        for (first, second, why) in CONFLICTS {
            if let (Some(_), Some(span)) = (keys.span(first), keys.span(second)) {
                return Err(Error::new(
                    span,
                    format!("{why}; remove `{first}` or `{second}`"),
                ));
            }
        }
        options.host = keys.span("host").is_some();
        Ok(options)
    }

    fn requires(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let mut keys = Keys::new(
            "requirement",
            &[CAPABILITIES, &["cc", "driver", "devices", "memory"]],
        );
        list(meta, "requires(memory_pools, cc = \"9.0\")", |meta| {
            let setting = match keys.take(&meta)? {
                "cc" => {
                    let cc = version_tokens(version(&meta, "9.0")?);
                    quote!(Cc(#cc))
                }
                "driver" => {
                    let driver = version_tokens(version(&meta, "12.4")?);
                    quote!(Driver(#driver))
                }
                "devices" => {
                    let count = meta
                        .value()
                        .and_then(|value| value.parse::<LitInt>()?.base10_parse::<usize>());
                    let count = count.ok().filter(|count| *count > 0);
                    let count =
                        count.ok_or_else(|| meta.error("write a count from 1: `devices = 2`"))?;
                    quote!(Devices(#count))
                }
                "memory" => {
                    let bytes = parsed(&meta, "a size", "8GiB", |text| {
                        text.parse::<bytesize::ByteSize>().ok()
                    })?
                    .0;
                    quote!(Memory(#bytes))
                }
                capability => {
                    bare(&meta)?;
                    let capability = variant(capability);
                    quote!(Requires(::gputest::Capability::#capability))
                }
            };
            self.settings.push(setting);
            Ok(())
        })
    }

    fn skip_under(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        const EXAMPLE: &str = "skip_under(racecheck, reason = \"…\")";
        let mut keys = Keys::new("tool or key", &[TOOLS, &["reason", "since", "before"]]);
        let (mut tools, mut reason, mut since, mut before) = (Vec::new(), None, None, None);
        list(meta, EXAMPLE, |meta| {
            match keys.take(&meta)? {
                "reason" => reason = Some(parsed(&meta, "a reason", "takes minutes", not_blank)?),
                "since" => since = Some(version(&meta, "2025.1")?),
                "before" => before = Some(version(&meta, "2025.4")?),
                tool => {
                    bare(&meta)?;
                    tools.push(variant(tool));
                }
            }
            Ok(())
        })?;
        let Some(reason) = reason.filter(|_| !tools.is_empty()) else {
            return Err(meta.error(format!("a skip needs a tool and a reason: `{EXAMPLE}`")));
        };
        if since
            .zip(before)
            .is_some_and(|(since, before)| since >= before)
        {
            let span = keys.span("before").unwrap_or_else(Span::call_site);
            return Err(Error::new(
                span,
                "no version is in this range; `before` must be later than `since`",
            ));
        }
        let [since, before] = [since, before].map(|bound| optional(bound.map(version_tokens)));
        let versions = quote!(::gputest::VersionRange { since: #since, before: #before });
        self.settings
            .push(quote!(SkipUnder(&[#(::gputest::Tool::#tools),*], #versions, #reason)));
        Ok(())
    }

    fn expect(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        const EXAMPLE: &str = "expect(racecheck = \"race\")";
        let mut keys = Keys::new("tool or key", &[TOOLS, &["kernel"]]);
        let (mut finding, mut kernel) = (None, None);
        list(meta, EXAMPLE, |meta| {
            match keys.take(&meta)? {
                "kernel" => kernel = Some(parsed(&meta, "a kernel's name", "reduce", not_blank)?),
                _ if finding.is_some() => {
                    return Err(meta.error("`expect` takes one tool; write a test for each"));
                }
                tool => {
                    let kind = text(&meta, "race")?;
                    let kind = words::one_of("finding kind", &kind.value(), kind.span(), KINDS)?;
                    finding = Some((variant(tool), variant(kind)));
                }
            }
            Ok(())
        })?;
        let (tool, kind) =
            finding.ok_or_else(|| meta.error(format!("name a tool and a kind: `{EXAMPLE}`")))?;
        let kernel = optional(kernel);
        self.settings
            .push(quote!(Expect(::gputest::Tool::#tool, ::gputest::Kind::#kind, #kernel)));
        Ok(())
    }

    fn allow(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let mut keys = Keys::new("allowance", &[&["api_errors", "leaks", "faults"]]);
        list(meta, "allow(api_errors, leaks)", |meta| {
            let setting = variant(&format!("allow_{}", keys.take(&meta)?));
            self.settings.push(quote!(#setting));
            bare(&meta)
        })
    }

    fn timeout(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let parse = |text: &str| {
            humantime::parse_duration(text)
                .ok()
                .filter(|limit| !limit.is_zero())
        };
        let limit = parsed(meta, "a time above zero", "30s", parse)?;
        let (seconds, nanos) = (limit.as_secs(), limit.subsec_nanos());
        self.settings
            .push(quote!(Timeout(::core::time::Duration::new(#seconds, #nanos))));
        Ok(())
    }
}

/// `Some(value)` or `None`, as tokens.
pub fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

fn key(meta: &ParseNestedMeta<'_>) -> String {
    meta.path
        .get_ident()
        .map(ToString::to_string)
        .unwrap_or_default()
}

/// Reads `key(…)`, which may not be empty.
fn list(
    meta: &ParseNestedMeta<'_>,
    example: &str,
    each: impl FnMut(ParseNestedMeta<'_>) -> Result<()>,
) -> Result<()> {
    match meta
        .input
        .cursor()
        .group(proc_macro2::Delimiter::Parenthesis)
    {
        Some((inside, ..)) if !inside.eof() => meta.parse_nested_meta(each),
        _ => Err(meta.error(format!("`{}` takes a list: `{example}`", key(meta)))),
    }
}

/// Checks that nothing follows the key.
fn bare(meta: &ParseNestedMeta<'_>) -> Result<()> {
    if meta.input.peek(Token![=]) || meta.input.peek(syn::token::Paren) {
        return Err(meta.error(format!("`{}` takes no value; write it alone", key(meta))));
    }
    Ok(())
}

/// Reads `key = "…"`.
fn text(meta: &ParseNestedMeta<'_>, example: &str) -> Result<LitStr> {
    let value = meta.value().and_then(|value| value.parse());
    value.map_err(|_| {
        meta.error(format!(
            "`{0}` takes a string: `{0} = \"{example}\"`",
            key(meta)
        ))
    })
}

/// Reads `key = "…"` and converts the string.
fn parsed<T>(
    meta: &ParseNestedMeta<'_>,
    what: &str,
    example: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T> {
    let text = text(meta, example)?;
    let message = || {
        format!(
            "{:?} is not {what}; write it like \"{example}\"",
            text.value()
        )
    };
    parse(&text.value()).ok_or_else(|| Error::new(text.span(), message()))
}

fn not_blank(text: &str) -> Option<String> {
    (!text.trim().is_empty()).then(|| text.to_owned())
}

fn version(meta: &ParseNestedMeta<'_>, example: &str) -> Result<[u32; 3]> {
    parsed(meta, "a version", example, |text| {
        let mut version = [0; 3];
        for (index, part) in text.split('.').enumerate() {
            *version.get_mut(index)? = part.parse().ok()?;
        }
        Some(version)
    })
}

fn version_tokens([major, minor, patch]: [u32; 3]) -> TokenStream {
    quote!(::gputest::Version(#major, #minor, #patch))
}
