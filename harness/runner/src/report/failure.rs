use super::{render_finding, without_controls};
use crate::model::{Cause, Status, TestResult};
use anstyle::{AnsiColor, Style};

const ERROR: Style = AnsiColor::Red.on_default().bold();
const BOLD: Style = Style::new().bold();

/// All about one failure, with colours: its output, its findings, why, and how to repeat it.
pub fn render_failure(result: &TestResult) -> String {
    let mut text = without_controls(&result.output);
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let reason = without_controls(result.reason.as_deref().unwrap_or_default());
    // A panic has printed its own message, and findings speak for themselves.
    let is_told = |part: &str| result.status == Status::Failed && text.contains(part);
    let reason = if result.cause == Some(Cause::Findings) {
        ""
    } else {
        &reason
    };
    let reason = reason
        .split_inclusive('\n')
        .skip_while(|line| is_told(line.trim_end()))
        .collect::<String>();
    for finding in &result.findings {
        text += &render_finding(finding, result.location.as_ref());
    }
    if !reason.is_empty() {
        text += &format!("{ERROR}error{ERROR:#}: {reason}\n");
    }
    for note in &result.notes {
        // The rest of a long one is in the output above.
        let note = note
            .split_once('\n')
            .filter(|(_, rest)| text.contains(rest))
            .map_or(note.as_str(), |(first, _)| first);
        text += &format!("{BOLD}note{BOLD:#}: {}\n", without_controls(note));
    }
    text.extend(
        result
            .rerun
            .iter()
            .map(|command| format!("{BOLD}rerun{BOLD:#}: {}\n", without_controls(command))),
    );
    text
}
