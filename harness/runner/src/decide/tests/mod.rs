mod property;
mod table;

use super::{Decision, Facts, Rerun, decide};
use crate::execute::{Attempt, End};
use gputest_monitor::protocol::Done;

/// Answers each rerun that `decide` asks for, until it asks for no more. Gives all the attempts.
fn play<'a>(
    first: Attempt<'a>,
    facts: &Facts<'_, 'a>,
    mut answer: impl FnMut(&Rerun<'a>) -> Attempt<'a>,
) -> Vec<Attempt<'a>> {
    let mut attempts = vec![first];
    while let Decision::Rerun(rerun) = decide(&attempts, facts) {
        assert!(
            attempts.len() < 100,
            "it asks for reruns without end: {rerun:?}"
        );
        attempts.push(answer(&rerun));
    }
    attempts
}

fn done_of<'t>(attempt: &'t mut Attempt<'_>) -> &'t mut Done {
    match &mut attempt.end {
        End::Finished(done) => done,
        end => panic!("{end:?}"),
    }
}
