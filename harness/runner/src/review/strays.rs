//! Finding the owner of records whose backtrace names no test: races, leaks from other threads or
//! the device heap, and whatever a test left running in a context of its own.

use super::Reviewer;
use super::conclude::leaks_are_real;
use super::order::name_order;
use crate::execute::{Close, End, Evidence, Session};
use crate::model::{Finding, Kind};
use crate::plan::Check;
use crate::sanitizer::log::Findings;
use std::collections::BTreeSet;

/// Slots, each with the strays that it makes by itself.
type Owners = Vec<(usize, Findings)>;

fn drop_false_leaks(session: &mut Session<'_>) {
    if !leaks_are_real(session, 0) {
        session.strays.retain(|finding| finding.kind != Kind::Leak);
    }
}

/// Whether a test is worth trying first for a leak that names nobody.
fn is_likely_to_leak(evidence: &Evidence<'_>) -> bool {
    let own = || {
        evidence
            .findings
            .records()
            .iter()
            .map(|record| &record.finding)
    };
    let awaits_leak = evidence.check.tolerates(&Finding::new(Kind::Leak, ""))
        && !own().any(|finding| finding.kind == Kind::Leak);
    // A kernel that is ended for a bad access to its heap block never frees it.
    awaits_leak
        || own()
            .flat_map(|finding| &finding.details)
            .any(|line| line.contains("device heap"))
}

/// Whether `owners` account for a stray. Leaks must add up, as several tests may leak at one place.
fn explain(owners: &[(usize, Findings)], stray: &Finding) -> bool {
    let count: u64 = owners.iter().map(|(_, own)| own.count_at(stray)).sum();
    count
        >= if stray.kind == Kind::Leak {
            stray.count
        } else {
            1
        }
}

impl<'a> Reviewer<'a> {
    /// Moves every stray to a test. Gives the slots of those that were seen to make them alone.
    pub(super) fn place_strays(&self, session: &mut Session<'a>) -> BTreeSet<usize> {
        drop_false_leaks(session);
        let mut strays = std::mem::take(&mut session.strays);
        let Some(last) = session.ran.len().checked_sub(1) else {
            return BTreeSet::new();
        };
        if strays
            .records()
            .iter()
            .any(|record| record.finding.kind == Kind::Leak)
        {
            let likely = session
                .ran
                .iter()
                .enumerate()
                .filter(|(_, evidence)| is_likely_to_leak(evidence));
            session.suspects.extend(likely.map(|(slot, _)| slot));
        }
        let suspects: Vec<usize> = session.suspects.iter().copied().collect();
        let all_allow = |kind| {
            session
                .ran
                .iter()
                .all(|evidence| evidence.check.allows(kind))
        };
        if last == 0
            || strays
                .records()
                .iter()
                .all(|record| all_allow(record.finding.kind))
        {
            session.ran[last].findings.absorb(strays);
            return BTreeSet::new();
        }
        let everyone: Vec<usize> = (0..=last).collect();
        // Running a flood, a hang or a crash again would cost as much again, and it fails either way.
        let ended_badly = !matches!(session.ran[last].end, End::Finished(_) | End::Unfinished)
            && suspects.last() == Some(&last);
        let found = self
            .owners(
                session,
                &suspects[..suspects.len() - usize::from(ended_badly)],
            )
            .and_then(|owners| {
                let is_settled = ended_badly
                    || suspects == everyone
                    || strays
                        .records()
                        .iter()
                        .all(|record| explain(&owners, &record.finding));
                if is_settled {
                    Some(owners)
                } else {
                    self.owners_by_halves(session, &everyone)
                }
            });
        let Some(owners) = found else {
            let what = strays
                .records()
                .first()
                .map_or("", |record| &record.finding.message);
            let log = session
                .log
                .as_ref()
                .map(|log| format!("; see {}", log.display()))
                .unwrap_or_default();
            session.close = Close::Unchecked(format!(
                "a test of its worker has a finding ({what}), and the reruns to tell which could not be finished{log}"
            ));
            return BTreeSet::new();
        };
        strays.retain(|finding| !explain(&owners, finding));
        let confirmed = owners.iter().map(|(slot, _)| *slot).collect();
        for (slot, own) in owners {
            session.ran[slot].findings.absorb(own);
        }
        if !strays.records().is_empty() {
            Self::charge_unowned(session, strays, &suspects);
        }
        confirmed
    }

    /// No test makes these by itself. They still fail the run.
    fn charge_unowned(session: &mut Session<'a>, strays: Findings, suspects: &[usize]) {
        let can_fail = |slot: &usize| {
            strays
                .records()
                .iter()
                .any(|record| !session.ran[*slot].check.tolerates(&record.finding))
        };
        let last = session.ran.len() - 1;
        let slot = suspects
            .iter()
            .copied()
            .rfind(can_fail)
            .or_else(|| (0..=last).rfind(can_fail))
            .unwrap_or(last);
        if !suspects.contains(&slot) {
            let names = name_order(session.ran.iter().map(|evidence| evidence.check.name()));
            session.ran[slot].notes.push(format!(
                "no test gives this finding alone; it came from these together: {names}"
            ));
        }
        session.ran[slot].findings.absorb(strays);
    }

    fn owners_by_halves(&self, session: &Session<'a>, slots: &[usize]) -> Option<Owners> {
        let (first, second) = slots.split_at(slots.len() / 2);
        Some([self.owners(session, first)?, self.owners(session, second)?].concat())
    }

    /// Those of `slots` that make strays by themselves, each with its own. `None` if a rerun told nothing.
    fn owners(&self, session: &Session<'a>, slots: &[usize]) -> Option<Owners> {
        let checks: Vec<Check<'a>> = slots
            .iter()
            .map(|slot| session.ran[*slot].check.clone())
            .collect();
        let (mut owners, mut left) = (Vec::new(), slots);
        // The sessions of a rerun take its checks in order.
        for mut again in self.rerun(&checks) {
            if self.context.interrupted().is_some()
                || again
                    .ran
                    .iter()
                    .any(|evidence| matches!(evidence.end, End::NotRun(_)))
            {
                return None;
            }
            let group;
            (group, left) = left.split_at(again.ran.len().min(left.len()));
            drop_false_leaks(&mut again);
            let only_suspect = again
                .suspects
                .first()
                .filter(|_| again.suspects.len() == 1 && group.len() > 2)
                .and_then(|at| group.get(*at));
            match (group, again.strays.records()) {
                ([], _) | (_, []) => {}
                ([slot], _) => owners.push((*slot, again.strays)),
                (_, records) => {
                    let found = only_suspect
                        .map_or(Some(Vec::new()), |slot| self.owners(session, &[*slot]))?;
                    let explains_all = records
                        .iter()
                        .all(|record| explain(&found, &record.finding));
                    owners.extend(if explains_all {
                        found
                    } else {
                        self.owners_by_halves(session, group)?
                    });
                }
            }
        }
        left.is_empty().then_some(owners)
    }
}
