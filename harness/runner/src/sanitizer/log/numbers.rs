//! The tool groups digits as the locale does: `1,024`, `1.024`, `1 024`, `1'024`.

/// The number that `text` starts with.
pub fn leading(text: &str) -> Option<u64> {
    let text = text.trim_start();
    let end = text
        .find(|c: char| !(c.is_ascii_digit() || is_separator(c)))
        .unwrap_or(text.len());
    let digits = text[..end].bytes().filter(u8::is_ascii_digit);
    let add = |number: u64, digit: u8| {
        number
            .saturating_mul(10)
            .saturating_add(u64::from(digit - b'0'))
    };
    text.starts_with(|c: char| c.is_ascii_digit())
        .then(|| digits.fold(0, add))
}

fn is_separator(c: char) -> bool {
    matches!(c, ',' | '.' | '\'' | ' ') || !c.is_ascii()
}

/// `text` with each count of bytes or hazards written as plain digits.
pub fn ungrouped(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(end) = [" byte", " hazard"]
        .iter()
        .filter_map(|unit| rest.find(unit))
        .min()
    {
        let words = rest[..end].trim_end_matches(|c: char| c.is_ascii_digit() || is_separator(c));
        let start = rest[words.len()..end]
            .find(|c: char| c.is_ascii_digit())
            .map_or(end, |at| words.len() + at);
        plain.push_str(&rest[..start]);
        plain.extend(rest[start..end].chars().filter(char::is_ascii_digit));
        plain.push(' ');
        rest = &rest[end + 1..];
    }
    plain + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_grouping_reads_the_same() {
        for number in [
            "1234567",
            "1,234,567",
            "1.234.567",
            "1 234 567",
            "1\u{202f}234\u{202f}567",
            "12,34,567",
        ] {
            assert_eq!(leading(&format!("{number} errors")), Some(1_234_567));
            assert_eq!(
                ungrouped(&format!("is {number} bytes after 0x10 of size 4 bytes")),
                "is 1234567 bytes after 0x10 of size 4 bytes"
            );
        }
    }
}
