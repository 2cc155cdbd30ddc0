/// `text` without the control characters that would move the cursor or recolour a terminal.
pub fn without_controls(text: &str) -> String {
    anstream::adapter::strip_str(text)
        .to_string()
        .replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}
