use super::Comparison::{Better, OtherDifference, Same, Unpinned, Worse};
use super::*;
use crate::judge::outcome::Kind::{self, Accepted, Crash, Hang, Refused, WrongResults};

const PASS: Outcome = Outcome::of_verdict(Verdict::Pass);
const UNSUPPORTED: Outcome = Outcome::of_verdict(Verdict::Unsupported);
const INCONCLUSIVE: Outcome = Outcome::of_verdict(Verdict::Inconclusive);

fn fail(kind: Kind, step: usize) -> Outcome {
    Outcome { verdict: Verdict::Fail, kind: Some(kind), step: Some(step) }
}

fn differs(kind: Kind, step: usize) -> Outcome {
    Outcome { verdict: Verdict::Differs, ..fail(kind, step) }
}

fn play(outcome: Outcome) -> Play {
    Play { outcome, first_wrong_status: None }
}

#[test]
fn each_pair_of_a_pin_and_a_play() {
    let (wrong, crash) = (fail(WrongResults, 5), fail(Crash, 5).pinned());
    let table: &[(&[Outcome], Outcome, Comparison)] = &[
        (&[PASS], PASS, Same),
        (&[PASS], differs(Refused, 5), Worse),
        (&[PASS], wrong, Worse),
        (&[PASS], UNSUPPORTED, Worse),
        (&[PASS], INCONCLUSIVE, Unpinned),
        (&[differs(Refused, 5)], differs(Refused, 5), Same),
        (&[differs(Refused, 5)], PASS, Better),
        (&[differs(Refused, 5)], differs(Accepted, 5), OtherDifference),
        (&[differs(Refused, 5)], differs(Refused, 2), OtherDifference),
        (&[differs(Refused, 5)], fail(Refused, 5), Worse),
        (&[differs(Refused, 5)], fail(WrongResults, 9), Unpinned),
        (&[wrong], wrong, Same),
        (&[wrong], PASS, Better),
        (&[wrong], differs(Accepted, 2), Better),
        (&[wrong], fail(WrongResults, 4), Worse),
        (&[wrong], fail(Crash, 5), Worse),
        (&[wrong], fail(WrongResults, 6), Unpinned),
        (&[wrong], UNSUPPORTED, Worse),
        (&[crash], fail(Crash, 1), Same),
        (&[crash], wrong, Unpinned),
        (&[UNSUPPORTED], UNSUPPORTED, Same),
        (&[Outcome { step: Some(5), ..UNSUPPORTED }], UNSUPPORTED, Unpinned),
        (&[UNSUPPORTED], PASS, Better),
        (&[UNSUPPORTED], differs(Refused, 5), Better),
        (&[UNSUPPORTED], wrong, Unpinned),
        (&[PASS, wrong], PASS, Same),
        (&[PASS, wrong], wrong, Same),
        (&[PASS, wrong], fail(Crash, 1), Unpinned),
        (&[PASS, wrong], differs(Refused, 1), Unpinned),
        (&[PASS, wrong], UNSUPPORTED, Worse),
        (&[crash, wrong], PASS, Better),
        (&[Outcome::of_verdict(Verdict::Fail)], wrong, Same),
        (&[Outcome::of_verdict(Verdict::Differs)], wrong, Worse),
        (&[], PASS, Unpinned),
    ];
    for &(pinned, now, expected) in table {
        assert_eq!(compare(pinned, play(now)), expected, "{pinned:?}, now {now:?}");
    }
}

#[test]
fn a_failure_behind_a_difference_is_worse_while_that_difference_is_still_there() {
    let after = |step| Play { outcome: fail(WrongResults, 9), first_wrong_status: Some(step) };
    let pinned = [differs(Accepted, 5)];
    assert_eq!([4, 5, 6].map(|step| compare(&pinned, after(step))), [Worse, Worse, Unpinned]);
}

#[test]
fn a_case_is_worse_only_if_every_rerun_is() {
    let (bad, good) = (play(fail(WrongResults, 5)), play(PASS));
    assert_eq!(confirm(&[PASS], &[bad; 3], true), Worse);
    assert_eq!(confirm(&[PASS], &[bad; 2], true), Unpinned);
    assert_eq!(confirm(&[PASS], &[bad, bad, good], true), Unpinned);
    assert_eq!(confirm(&[PASS], &[bad; 60], false), Worse);
    assert_eq!(confirm(&[PASS], &[bad; 59], false), Unpinned);
    let hang = play(fail(Hang, 5));
    assert_eq!(confirm(&[PASS], &[hang; 12], false), Worse);
    assert_eq!(confirm(&[PASS], &[hang; 11], false), Unpinned);
}

#[test]
fn no_defect_excuses_a_regression_or_a_run_without_a_baseline() {
    use Standing::{Known, New, Regression};
    for (comparison, unexplained, explained) in [
        (None, New, New),
        (Some(Worse), Regression, Regression),
        (Some(Same), Known, Known),
        (Some(Better), Known, Known),
        (Some(Unpinned), New, Known),
        (Some(OtherDifference), New, Known),
    ] {
        assert_eq!([false, true].map(|it| standing(comparison, it)), [unexplained, explained]);
    }
}

#[test]
fn which_findings_fail_a_run() {
    let red = |standing| {
        [(Verdict::Fail, false), (Verdict::Differs, false), (Verdict::Differs, true)]
            .map(|(verdict, is_strict)| fails_run(standing, verdict, is_strict))
    };
    assert_eq!(red(Standing::Regression), [true; 3]);
    assert_eq!(red(Standing::Known), [false; 3]);
    assert_eq!(red(Standing::New), [true, false, true]);
    for comparison in [Same, Better, Unpinned] {
        assert!(!comparison.fails_run(true));
    }
    assert!(
        Worse.fails_run(false)
            && OtherDifference.fails_run(true)
            && !OtherDifference.fails_run(false)
    );
}

#[test]
fn a_defect_that_strikes_by_chance_covers_only_its_rate() {
    let covers =
        |failures, cases| is_within_rate(Frequency::ByChance { per_million: 10 }, failures, cases);
    assert!(covers(2, 10_000) && !covers(3, 10_000));
    assert!(covers(7, 500_000) && !covers(8, 500_000));
    assert!(is_within_rate(Frequency::Always, 1000, 1000));
}

#[test]
fn one_case_in_a_hundred_may_be_inconclusive() {
    assert!(
        !is_too_inconclusive(1, 100) && is_too_inconclusive(1, 99) && !is_too_inconclusive(0, 0)
    );
}

#[test]
fn only_a_failure_that_corrupts_the_process_may_become_another() {
    let (refused, crash, corrupts) =
        (fail(Refused, 5), fail(Crash, 5), Some(Harm::CorruptsProcess));
    assert_eq!(despite_corruption(Worse, &[refused], crash, corrupts), Unpinned);
    assert_eq!(despite_corruption(Same, &[refused], refused, corrupts), Same);
    assert_eq!(despite_corruption(Worse, &[refused], crash, Some(Harm::None)), Worse);
    assert_eq!(despite_corruption(Worse, &[refused], UNSUPPORTED, corrupts), Worse);
    assert_eq!(despite_corruption(Worse, &[differs(Refused, 5)], crash, corrupts), Worse);
}
