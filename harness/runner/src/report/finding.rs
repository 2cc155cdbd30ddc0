use super::without_controls;
use crate::model::{Finding, Location, counted};
use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

/// The line of `at` with its own marks, or just its name where the file could not be read.
fn source<'a>(
    at: &'a Location,
    marks: &[(u32, AnnotationKind, &'a str)],
    whole: bool,
) -> Element<'a> {
    let origin = || Origin::path(at.file.as_str()).line(at.line as usize).into();
    let Some(excerpt) = &at.excerpt else {
        return origin();
    };
    let span = |line: u32| {
        let text = excerpt
            .text
            .lines()
            .nth(line.checked_sub(excerpt.first_line)? as usize)?
            .trim();
        let start = text.as_ptr().addr() - excerpt.text.as_ptr().addr();
        Some(start..start + text.len())
    };
    let annotations: Vec<_> = marks
        .iter()
        .filter_map(|(line, kind, label)| Some(kind.span(span(*line)?).label(*label)))
        .collect();
    if annotations.is_empty() {
        return origin();
    }
    let snippet = Snippet::source(excerpt.text.as_str())
        .path(at.file.as_str())
        .line_start(excerpt.first_line as usize);
    snippet.fold(!whole).annotations(annotations).into()
}

/// One finding, as a compiler would show an error, with colours. One with no place of its own
/// points at `test`.
pub fn render_finding(finding: &Finding, test: Option<&Location>) -> String {
    let extent = counted(finding.count, finding.unit());
    let label = finding.kernel.as_ref().map_or(extent.clone(), |kernel| {
        format!("{extent} in kernel `{}`", without_controls(kernel))
    });
    let (place, title) = (finding.location(), without_controls(&finding.message));
    let mut group = Group::with_title(
        Level::ERROR
            .primary_title(title.as_str())
            .id(finding.kind.name()),
    );
    let mut other = finding.other_access.as_ref();
    if let Some(at) = &place {
        let mut marks = vec![(at.line, AnnotationKind::Primary, label.as_str())];
        let lines = at.excerpt.as_ref().map_or(0..0, |shown| {
            shown.first_line
                ..shown
                    .first_line
                    .saturating_add(shown.text.lines().count() as u32)
        });
        let beside = other.take_if(|other| other.file == at.file && lines.contains(&other.line));
        marks.extend(
            beside
                .filter(|other| other.line != at.line)
                .map(|other| (other.line, AnnotationKind::Context, "the other access")),
        );
        group = group.element(source(at, &marks, true));
    }
    let mut notes: Vec<String> = place
        .as_ref()
        .is_none_or(|at| at.excerpt.is_none())
        .then(|| label.clone())
        .into_iter()
        .collect();
    let in_test = test.filter(|_| place.is_none() && finding.launched_at.is_none());
    for (at, what) in [
        (other, "the other access is"),
        (finding.launched_at.as_ref(), "launched"),
        (in_test, "in the test"),
    ] {
        match at {
            Some(at) if at.excerpt.is_some() => {
                let label = match what {
                    "launched" => "launched here",
                    "in the test" => "in this test",
                    _ => "the other access",
                };
                group = group.element(source(
                    at,
                    &[(at.line, AnnotationKind::Context, label)],
                    false,
                ));
            }
            Some(at) => notes.push(format!("{what} at {}:{}", at.file, at.line)),
            None => {}
        }
    }
    notes.extend(Some(finding.details.join("\n")).filter(|details| !details.is_empty()));
    notes.extend(
        finding
            .known
            .then(|| "the baseline has this finding".into()),
    );
    notes.extend(finding.log.as_ref().map(|log| format!("raw log: {log}")));
    let notes = notes
        .iter()
        .map(|note| Level::NOTE.message(without_controls(note)));
    let group = group.elements(notes).elements(
        finding
            .hints
            .iter()
            .map(|hint| Level::HELP.message(without_controls(hint))),
    );
    Renderer::styled().render(&[group]) + "\n"
}
