use super::frames::{Backtrace, DeviceFrame};
use super::numbers;
use crate::model::{Finding, Kind, Location};
use gputest_monitor::sys::driver::Code;

/// The headlines for a copy or a fill of pooled memory that is not ordered with its allocation or its free.
pub(super) const UNORDERED_CALLS: [&str; 2] = ["Use-before-alloc", "Use-after-free"];

/// One report of the tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// What it says, with its device-side place.
    pub finding: Finding,
    /// Where the host was.
    pub backtrace: Backtrace,
    /// Whether it only repeats that the context has faulted.
    pub is_follow_on_error: bool,
    /// Whether it is about a host call, and not about a kernel.
    pub on_host: bool,
    /// The size of a leak.
    pub bytes: u64,
    /// The address of a leak, as the allocation returned it.
    pub address: Option<u64>,
    /// Whether a device frame is in the toolkit's cooperative groups.
    pub in_cooperative_groups: bool,
    /// Whether the names in its backtrace may be those of another record.
    pub is_doubtful: bool,
    /// The other functions that a race names. One of them may be its kernel.
    pub other_functions: Vec<String>,
}

impl From<Finding> for Record {
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            backtrace: Backtrace::default(),
            is_follow_on_error: false,
            on_host: false,
            bytes: 0,
            address: None,
            in_cooperative_groups: false,
            is_doubtful: false,
            other_functions: Vec::new(),
        }
    }
}

impl Record {
    /// Reads a headline and the lines under it, host frames aside.
    pub(super) fn new(headline: &str, body: &str, backtrace: Backtrace) -> Self {
        let kind = kind(headline, body);
        let mut finding = Finding::new(kind, without_addresses(&numbers::ungrouped(headline)));
        let frames = |prefix| {
            body.lines()
                .filter_map(move |line| line.strip_prefix(prefix))
                .map(DeviceFrame::parse)
        };
        place(
            &mut finding,
            frames("at ").chain(frames("Device Frame:")).collect(),
        );
        let is_prose = |line: &&str| {
            !["at ", "Device Frame:", "Saved host backtrace"]
                .iter()
                .any(|start| line.starts_with(start))
        };
        finding.details = body
            .lines()
            .filter(is_prose)
            .take(8)
            .map(numbers::ungrouped)
            .collect();
        let other_functions = match kind {
            Kind::Race => place_race(&mut finding, headline, body),
            _ => Vec::new(),
        };
        let code = headline
            .split_once("(error ")
            .and_then(|(_, rest)| numbers::leading(rest));
        let is_follow_on_error = kind == Kind::ApiError
            && (code.is_some_and(|code| Code(code as i32).is_fault())
                || headline.contains("Sticky error"));
        let bytes = headline
            .strip_prefix("Leaked ")
            .and_then(numbers::leading)
            .unwrap_or(0);
        let address = headline
            .split(' ')
            .find_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let on_host =
            finding.kernel.is_none() && finding.line.is_none() && kind != Kind::DeviceAssert;
        Self {
            finding,
            backtrace,
            is_follow_on_error,
            on_host,
            bytes,
            address: address.filter(|_| kind == Kind::Leak),
            in_cooperative_groups: body.contains("cooperative_groups"),
            is_doubtful: false,
            other_functions,
        }
    }

    /// Drops its names, which are known to be wrong.
    pub(super) fn forget_names(&mut self) {
        let finding = &mut self.finding;
        (self.backtrace, finding.kernel, finding.file, finding.line) = Default::default();
        finding.formerly.clear();
        self.other_functions.clear();
        finding
            .details
            .push("the tool has mixed up the names in this log, so no place is shown".into());
    }
}

fn kind(headline: &str, body: &str) -> Kind {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| headline.starts_with(prefix));
    let says = |parts: &[&str]| {
        parts
            .iter()
            .any(|part| headline.contains(part) || body.contains(part))
    };
    if starts(&["Program hit ", "CUDA API Error"]) {
        Kind::ApiError
    } else if starts(&["Leaked "]) {
        Kind::Leak
    } else if [
        "Race reported",
        "hazard detected",
        "Potential invalid __shared__",
    ]
    .iter()
    .any(|part| headline.contains(part))
    {
        Kind::Race
    } else if starts(&["Uninitialized "])
        || (starts(&["Host API memory access"]) && says(&["Uninitialized access"]))
    {
        Kind::Uninitialized
    } else if starts(&[
        "Barrier error",
        "Deadlock detected",
        "Error: Deadlock detected",
        "Warpgroup ",
    ]) {
        Kind::Barrier
    } else if starts(&["Warp assert", "Assert"]) {
        Kind::DeviceAssert
    } else if starts(&UNORDERED_CALLS)
        || says(&[
            "is potentially accessed",
            "is potentially made",
            "Use-before-alloc",
        ])
    {
        Kind::StreamOrder
    } else if starts(&["Misaligned "]) || says(&["is misaligned"]) {
        Kind::Misaligned
    } else if starts(&[
        "Invalid __",
        "Host API memory access",
        "Out-of-range ",
        "Illegal address",
        "Warp illegal address",
        "Warp out of range address",
    ]) || says(&["is out of bounds"])
    {
        Kind::OutOfBounds
    } else {
        Kind::Other
    }
}

/// Addresses differ from run to run, and would keep one bug's records apart.
fn without_addresses(headline: &str) -> String {
    let mut words: Vec<&str> = Vec::new();
    for word in headline.split(' ') {
        if word.starts_with("0x") {
            words.pop_if(|last| matches!(*last, "at" | "to"));
        } else {
            words.push(word);
        }
    }
    words.join(" ").trim_end_matches('.').into()
}

/// The line is the innermost that the user wrote; the kernel is the outermost frame.
fn place(finding: &mut Finding, frames: Vec<DeviceFrame>) {
    finding.kernel = frames
        .last()
        .map(|frame| frame.function.clone())
        .filter(|name| !name.is_empty() && name != "__assertfail");
    let innermost = |is_chosen: fn(&DeviceFrame) -> bool| {
        frames.iter().find(|it| is_chosen(it))?.location.as_ref()
    };
    let outside_toolkit =
        innermost(|it| !it.is_toolkit()).or(innermost(|it| it.location.is_some()));
    if let Some(at) = innermost(DeviceFrame::is_users).or(outside_toolkit) {
        (finding.file, finding.line) = (Some(at.file.clone()), Some(at.line));
        finding.remember(
            finding.kernel.clone(),
            outside_toolkit.map(|at| at.file.clone()),
        );
    }
}

/// `… between Write access at A` with `and Read access at B [N hazards]`, or one hazard's two threads.
/// Gives the other functions that the record names.
fn place_race(finding: &mut Finding, headline: &str, body: &str) -> Vec<String> {
    fn access(line: &str) -> Option<(&str, DeviceFrame)> {
        if let Some((before, frame)) = line.split_once(" access at ") {
            return Some((before.rsplit(' ').next()?, DeviceFrame::parse(frame)));
        }
        let (what, rest) = line.split_once(" Thread (")?;
        Some((what, DeviceFrame::parse(rest.split_once(" at ")?.1)))
    }
    let mut accesses = [headline]
        .into_iter()
        .chain(body.lines())
        .filter_map(access);
    let (Some((first, at)), Some((second, other))) = (accesses.next(), accesses.next()) else {
        return Vec::new();
    };
    let functions = [at.clone_for.clone(), other.clone_for, Some(other.function)];
    let further = accesses.map(|(_, frame)| frame.function);
    let functions = functions.into_iter().flatten().chain(further).collect();
    finding.message = format!(
        "Race on shared memory between a {} and a {}",
        first.to_lowercase(),
        second.to_lowercase()
    );
    finding.other_access = other.location;
    place(finding, vec![at]);
    let hazards = body
        .lines()
        .filter_map(|line| numbers::leading(line.rsplit_once('[')?.1));
    finding.count = hazards.fold(0, u64::saturating_add).max(1);
    // The first other access is shown as source; any further ones stay as text.
    if finding
        .details
        .first()
        .is_some_and(|line| line.starts_with("and "))
    {
        finding.details.remove(0);
    }
    if headline
        .get(..7)
        .is_some_and(|start| start.eq_ignore_ascii_case("warning"))
    {
        finding.hints.push(
            "racecheck calls a race within one warp a warning. It is a bug: add `__syncwarp()`"
                .into(),
        );
    }
    functions
}

/// What a failed device `assert` prints. Its record has no line of the user's; this has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assertion {
    location: Location,
    function: String,
    message: String,
}

impl Assertion {
    /// Gives the finding of a failed assert its words and its place.
    pub(super) fn describe(&self, finding: &mut Finding) {
        if finding.kind == Kind::DeviceAssert {
            finding.message.clone_from(&self.message);
            finding.kernel.get_or_insert_with(|| self.function.clone());
            finding.file = Some(self.location.file.clone());
            finding.line = Some(self.location.line);
        }
    }

    /// Reads ``file:line: function: block: […], thread: […] Assertion `…` failed.``
    pub fn parse(line: &str) -> Option<Self> {
        let (before, after) = line.split_once(": block: [")?;
        let (place, function) = before.rsplit_once(": ")?;
        // A CI timestamp or the program's own words may come first.
        let location = place.rsplit(' ').next()?.rsplit_once(':')?;
        Some(Self {
            location: Location::new(location.0, location.1.parse().ok()?),
            function: DeviceFrame::parse(function).function,
            message: after[after.find("Assertion ")?..]
                .trim_end()
                .trim_end_matches('.')
                .into(),
        })
    }
}
