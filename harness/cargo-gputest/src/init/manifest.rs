//! Setting `harness = false`, with the rest of the manifest left as it was written.

use crate::cargo::{Target, TargetKind, declares};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};

/// Turns libtest off for a library or an integration test. `None` if the manifest is malformed.
pub fn turn_libtest_off(manifest: &mut DocumentMut, target: &Target) -> Option<()> {
    let table = match target.kind {
        TargetKind::Lib => manifest
            .entry("lib")
            .or_insert(Item::Table(Table::new()))
            .as_table_like_mut()?,
        _ => own_table(manifest, target)?,
    };
    match table.get_mut("harness").and_then(Item::as_value_mut) {
        Some(old) => {
            let comment = old.decor().clone();
            *old = false.into();
            *old.decor_mut() = comment;
        }
        None => drop(table.insert("harness", value(false))),
    }
    Some(())
}

/// In edition 2015, the first `[[test]]` stops Cargo from finding the other files under `tests/`.
pub fn keep_finding_tests(manifest: &mut DocumentMut) {
    if !manifest.contains_key("test")
        && let Some(package) = manifest
            .get_mut("package")
            .and_then(Item::as_table_like_mut)
    {
        package.entry("autotests").or_insert(value(true));
    }
}

/// The text of `edited`, with any comment that ended the original still above the tables added since.
pub fn keep_last_comment(original: &DocumentMut, edited: &DocumentMut) -> String {
    let (before, text) = (original.to_string(), edited.to_string());
    let comment = edited
        .trailing()
        .as_str()
        .filter(|comment| comment.contains('#'))
        .unwrap_or_default();
    let Some(body) = text.strip_suffix(comment) else {
        return text;
    };
    let mut kept = body;
    while let Some((head, table)) = kept.rsplit_once("\n[") {
        let header = format!("[{}", table.lines().next().unwrap_or_default());
        if kept.matches(&header).count() <= before.matches(&header).count() {
            break;
        }
        kept = head;
    }
    [kept, comment, &body[kept.len()..]].concat()
}

/// The target's entry in its array, added if Cargo found the target by itself.
fn own_table<'a>(manifest: &'a mut DocumentMut, target: &Target) -> Option<&'a mut dyn TableLike> {
    let new = InlineTable::from_iter([("name", target.name.as_str())]);
    match manifest
        .entry(target.kind.word())
        .or_insert(Item::ArrayOfTables(ArrayOfTables::new()))
    {
        Item::ArrayOfTables(tables) => {
            if !tables.iter().any(|table| declares(table, target)) {
                tables.push(new.into_table());
            }
            Some(tables.iter_mut().find(|table| declares(*table, target))?)
        }
        Item::Value(Value::Array(values)) => {
            if !values
                .iter()
                .filter_map(Value::as_inline_table)
                .any(|table| declares(table, target))
            {
                values.push(new);
            }
            let mut tables = values.iter_mut().filter_map(Value::as_inline_table_mut);
            Some(tables.find(|table| declares(*table, target))?)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, kind: TargetKind) -> String {
        let mut manifest = text.parse().unwrap();
        turn_libtest_off(
            &mut manifest,
            &Target {
                kind,
                name: "a".into(),
            },
        )
        .unwrap();
        keep_last_comment(&text.parse().unwrap(), &manifest)
    }

    #[test]
    fn a_last_comment_stays_in_its_table() {
        let start = "[dependencies]\n# log = \"0.4\"\n";
        assert_eq!(
            edited(start, TargetKind::Lib),
            format!("{start}\n[lib]\nharness = false\n")
        );
        assert_eq!(
            edited("[lib]\n# why\n", TargetKind::Lib),
            "[lib]\nharness = false\n# why\n"
        );
    }

    #[test]
    fn adds_a_table_after_the_rest() {
        let start = "[package]\nname   = 'p'  # aligned\n";
        assert_eq!(
            edited(start, TargetKind::Lib),
            format!("{start}\n[lib]\nharness = false\n")
        );
        assert_eq!(
            edited(start, TargetKind::Test),
            format!("{start}\n[[test]]\nname = \"a\"\nharness = false\n")
        );
    }

    #[test]
    fn changes_a_table_that_is_there() {
        assert_eq!(
            edited(
                "[[test]]\nname = 'a'\nharness = true # why\n\n[[test]]\nname = 'b'\n",
                TargetKind::Test
            ),
            "[[test]]\nname = 'a'\nharness = false # why\n\n[[test]]\nname = 'b'\n"
        );
        assert_eq!(
            edited("test = [{name = 'a'}]\n", TargetKind::Test)
                .matches("harness = false")
                .count(),
            1
        );
    }
}
