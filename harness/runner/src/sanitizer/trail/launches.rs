//! Which launch a record is about. racecheck prints no backtrace, and names the innermost function of
//! each access, which need not be a kernel.

use super::symbols::Symbols;
use crate::model::{Kind, short_name};
use crate::sanitizer::log::{Record, demangled_kernel, without_templates};
use gputest_monitor::trail::LaunchNote;

const MOST_LISTED: usize = 5;

pub struct Launch {
    pub note: LaunchNote,
    /// How many programs NVRTC had compiled by then.
    pub earlier_programs: usize,
    /// The kernel's name, spelled as in a finding.
    name: Option<String>,
}

#[derive(Default)]
pub struct Launches(Vec<Launch>);

/// The launches that may have caused a record. There are none if it may be one that we did not see.
pub struct Suspects<'a> {
    pub launches: Vec<&'a Launch>,
    /// Their kernel, if the record names it.
    named: Option<String>,
}

impl Launches {
    pub fn add(&mut self, note: LaunchNote, earlier_programs: usize) {
        let name = note.kernel.as_deref().map(demangled_kernel);
        self.0.push(Launch {
            note,
            earlier_programs,
            name,
        });
    }

    pub fn suspects(
        &self,
        record: &Record,
        slot: Option<usize>,
        saw_every_launch: bool,
    ) -> Suspects<'_> {
        let is_race = record.finding.kind == Kind::Race;
        let possible = || {
            self.0
                .iter()
                .filter(|it| !is_race || it.note.may_have_shared_memory)
        };
        let own =
            Vec::from_iter(possible().filter(|it| slot.is_none_or(|slot| it.note.slot == slot)));
        // A graph runs the launches that were captured for it, perhaps by an earlier test.
        let has_unnamed = own.iter().any(|launch| launch.name.is_none());
        let earlier =
            Vec::from_iter(possible().filter(|it| has_unnamed && Some(it.note.slot) < slot));
        let names = || record.finding.kernel.iter().chain(&record.other_functions);
        for among in [&own, &earlier] {
            for name in names() {
                let launches = of_kernel(among, name);
                if !launches.is_empty() {
                    return Suspects {
                        launches,
                        named: Some(name.clone()),
                    };
                }
            }
        }
        // Only races and asserts can name a function that is no kernel.
        let is_complete = saw_every_launch && !has_unnamed;
        let may_be_any = is_complete && (is_race || record.finding.kind == Kind::DeviceAssert);
        Suspects {
            launches: if may_be_any { own } else { Vec::new() },
            named: None,
        }
    }
}

/// The tool spells some template arguments in its own way, so they count only where they match.
fn of_kernel<'a>(launches: &[&'a Launch], kernel: &str) -> Vec<&'a Launch> {
    let matching = |spell: fn(&str) -> String| {
        let wanted = Some(spell(kernel));
        let launches = launches.iter().copied();
        Vec::from_iter(launches.filter(|it| it.name.as_deref().map(spell) == wanted))
    };
    let exact = matching(|name| name.replace("(int)", "").replace(' ', ""));
    if exact.is_empty() {
        matching(without_templates)
    } else {
        exact
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

/// Gives a race its kernel and its launch, or lists the kernels that it may be in.
pub fn place_race(record: &mut Record, suspects: &Suspects<'_>, symbols: &mut Symbols) {
    let finding = &mut record.finding;
    if suspects.launches.is_empty() {
        return;
    }
    let kernels = distinct(suspects.launches.iter().filter_map(|it| it.name.as_ref()));
    let kernel = match kernels[..] {
        [only] if suspects.named.is_none() => Some(only.clone()),
        _ => suspects.named.clone(),
    };
    if kernel != finding.kernel {
        let function = std::mem::replace(&mut finding.kernel, kernel);
        finding.remember(function.clone(), finding.file.clone());
        let detail =
            |name: String| format!("the access is in the function `{}`", short_name(&name));
        finding.details.extend(function.map(detail));
    }
    let mut sites = distinct(suspects.launches.iter().filter_map(|launch| {
        let name = launch.name.as_deref()?;
        let (at, caller) = symbols
            .backtrace(&launch.note.stack)
            .launch_site(Some(name));
        Some((name, at, caller))
    }));
    if finding.kernel.is_some() {
        sites.retain(|(_, at, _)| at.is_some());
        if !sites.is_empty() {
            (_, finding.launched_at, finding.called_from) = sites.remove(0);
        }
        if !sites.is_empty() {
            finding
                .details
                .push("racecheck does not say which launch raced. The others are:".into());
        }
    } else {
        finding
            .details
            .push("racecheck does not say which kernel called it. It is one of:".into());
    }
    for (name, at, caller) in sites.iter().take(MOST_LISTED) {
        let mut line = format!("  `{}`", short_name(name));
        for (words, at) in [("launched at", at), ("called from", caller)] {
            line.extend(
                at.iter()
                    .map(|at| format!(", {words} {}:{}", at.file, at.line)),
            );
        }
        finding.details.push(line);
    }
    if sites.len() > MOST_LISTED {
        finding
            .details
            .push(format!("  and {} more", sites.len() - MOST_LISTED));
    }
}
