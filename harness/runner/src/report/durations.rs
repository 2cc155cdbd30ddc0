use crate::model::{Pass, Profile, Results, Status, TestResult};
use bytesize::ByteSize;
use std::collections::{BTreeMap, HashMap};

/// The `count` slowest tests of each pass (all for 0), with the slowdown over native and its likely cause.
pub fn render_durations(
    results: &Results,
    count: usize,
    name: impl Fn(&TestResult) -> String,
) -> String {
    let mut by_pass = BTreeMap::<Pass, Vec<&TestResult>>::new();
    for result in results
        .results
        .iter()
        .filter(|result| result.status != Status::Skipped && result.worker != Some(0))
    {
        by_pass.entry(result.tool).or_default().push(result);
    }
    let native: HashMap<_, _> = by_pass
        .get(&Pass::Native)
        .into_iter()
        .flatten()
        .map(|result| (result.key(), *result))
        .collect();
    let mut text = String::new();
    for (pass, mut ran) in by_pass {
        ran.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let total: f64 = ran.iter().map(|result| result.seconds).sum();
        let shown = if count == 0 {
            ran.len()
        } else {
            count.min(ran.len())
        };
        text += &format!(
            "\nslowest {shown} of {} durations, {pass} ({total:.2}s in all):\n",
            ran.len()
        );
        for result in &ran[..shown] {
            let native = native.get(&result.key());
            let slowdown = native
                .filter(|native| pass != Pass::Native && native.seconds > 0.0)
                .map(|native| result.seconds / native.seconds);
            let slowdown = slowdown
                .map(|times| format!("{times:.1}x"))
                .unwrap_or_default();
            let why = native
                .and_then(|native| native.profile.as_ref())
                .map(causes)
                .unwrap_or_default();
            text += &format!(
                "{:>10.3}s {slowdown:>8}  {}{why}\n",
                result.seconds,
                name(result)
            );
        }
    }
    text
}

fn causes(profile: &Profile) -> String {
    let launches = format!(
        "{} {}",
        profile.launches,
        if profile.launches == 1 {
            "launch"
        } else {
            "launches"
        }
    );
    let parts = [
        (profile.launches > 0).then_some(launches),
        (profile.shared_launches > 0)
            .then(|| format!("{} with shared memory", profile.shared_launches)),
        (profile.managed_bytes > 0)
            .then(|| format!("{} of managed memory", ByteSize(profile.managed_bytes))),
        (profile.peak_bytes > 0).then(|| format!("peak {}", ByteSize(profile.peak_bytes))),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!("  ({})", parts.join(", "))
    }
}
