use super::record::{Assertion, Record};
use crate::model::{Finding, Kind, counted};

/// Past this many places of one kind, further ones are only counted.
const MOST_PLACES: usize = 200;

/// Records merged by place, so that one bug is one finding.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    /// The first record of each place, with the counts of all.
    places: Vec<Record>,
    unlisted: Vec<Finding>,
    echo: Option<Box<Finding>>,
    assertion: Option<Assertion>,
}

fn same_place(a: &Finding, b: &Finding) -> bool {
    let other_line = |finding: &Finding| finding.other_access.as_ref().map(|at| at.line);
    let lines = match a.kind {
        // The tool reports a race from either end.
        Kind::Race => {
            [(a.line, other_line(a)), (other_line(a), a.line)].contains(&(b.line, other_line(b)))
        }
        _ => a.line == b.line,
    };
    // One line has one bug, whatever its sizes; without a line, the words are all there is to go by.
    let by_words = matches!(a.kind, Kind::ApiError | Kind::Other)
        || (a.line.is_none() && a.kind != Kind::Leak);
    a.kind == b.kind
        && lines
        && a.file == b.file
        && a.kernel == b.kernel
        && (!by_words || a.message == b.message)
}

impl Findings {
    /// Adds one record.
    pub fn add(&mut self, mut record: Record) {
        let (finding, on_host) = (&mut record.finding, record.on_host);
        if let Some(at) = on_host.then(|| record.backtrace.caller()).flatten() {
            (finding.file, finding.line) = (Some(at.file), Some(at.line));
        }
        if record.is_echo {
            self.echo.get_or_insert_with(|| Box::new(record.finding));
        } else if let Some(first) = self
            .places
            .iter_mut()
            .find(|first| same_place(&first.finding, finding))
        {
            first.finding.count = first.finding.count.saturating_add(finding.count);
            first.bytes = first.bytes.saturating_add(record.bytes);
        } else if self
            .places
            .iter()
            .filter(|first| first.finding.kind == finding.kind)
            .count()
            < MOST_PLACES
        {
            if !on_host {
                finding.launched_at = record.backtrace.caller();
            }
            self.places.push(record);
        } else if let Some(rest) = self
            .unlisted
            .iter_mut()
            .find(|rest| rest.kind == finding.kind)
        {
            rest.count = rest.count.saturating_add(finding.count);
        } else {
            let message = format!("More of this kind, at places beyond the first {MOST_PLACES}");
            self.unlisted.push(Finding {
                count: finding.count,
                ..Finding::new(finding.kind, message)
            });
        }
    }

    /// Gives failed asserts the place that the program printed.
    pub fn note_assertion(&mut self, assertion: Assertion) {
        self.assertion.get_or_insert(assertion);
    }

    /// Adds all of `other`.
    pub fn absorb(&mut self, other: Self) {
        other.places.into_iter().for_each(|record| self.add(record));
        self.unlisted.extend(other.unlisted);
        self.echo = self.echo.take().or(other.echo);
    }

    /// Keeps the places that `keep` accepts.
    pub fn retain(&mut self, keep: impl Fn(&Finding) -> bool) {
        self.places.retain(|record| keep(&record.finding));
        self.unlisted.retain(&keep);
    }

    /// The first record of each place.
    pub fn records(&self) -> &[Record] {
        &self.places
    }

    /// The count of the records at the place of `finding`.
    pub fn count_at(&self, finding: &Finding) -> u64 {
        self.places
            .iter()
            .find(|record| same_place(&record.finding, finding))
            .map_or(0, |record| record.finding.count)
    }

    /// Whether a call failed because the context had faulted.
    pub fn saw_fault(&self) -> bool {
        self.echo.is_some()
    }

    /// The findings, each given to `annotate` with its first record. A fault's echoes are dropped,
    /// and so are the leaks after it, since nothing can be freed any more.
    pub fn finish(&self, annotate: impl Fn(&mut Finding, &Record)) -> Vec<Finding> {
        let describe = |record: &Record| {
            let mut finding = record.finding.clone();
            if finding.kind == Kind::Leak && finding.count > 1 {
                finding.message = format!("Leaked {} in all", counted(record.bytes, "byte"));
            }
            if let Some(assertion) = self
                .assertion
                .as_ref()
                .filter(|_| finding.kind == Kind::DeviceAssert)
            {
                finding.message.clone_from(&assertion.message);
                finding
                    .kernel
                    .get_or_insert_with(|| assertion.function.clone());
                (finding.file, finding.line) = (
                    Some(assertion.location.file.clone()),
                    Some(assertion.location.line),
                );
            }
            annotate(&mut finding, record);
            finding
        };
        let mut findings: Vec<_> = self
            .places
            .iter()
            .map(describe)
            .chain(self.unlisted.iter().cloned())
            .collect();
        if let Some(echo) = &self.echo {
            findings.retain(|finding| finding.kind != Kind::Leak);
            if findings
                .iter()
                .all(|finding| finding.kind == Kind::ApiError)
            {
                // Nothing else tells of the fault. It is not an API error that a test could allow.
                findings.push(Finding {
                    kind: Kind::Other,
                    ..Finding::clone(echo)
                });
            }
        }
        findings
    }
}
