//! Outcomes as JUnit XML.

use super::{Outcome, Verdict, discover::no_check};
use crate::report::html::Escaped;

/// What a test case of the file is called that stands for the run as a whole.
const WHOLE_RUN: &str = "(run)";
const LEFT_OUT: &str = "(not run)";
const SKIPPED: &str = "skipped";

/// One suite for each outcome, and one test case for each of its checks. A run whose checks
/// were not judged is one test case: a `failure` if the ECU is at fault, or else an `error`.
/// The files that were `left_out` are skipped cases of one more suite.
pub fn to_junit(outcomes: &[Outcome], left_out: &[String]) -> String {
    let mut suites: Vec<(_, Vec<_>)> = outcomes
        .iter()
        .map(|outcome| (outcome, entries(outcome)))
        .collect();
    let skipped = left_out.iter().map(|file| Entry {
        name: file,
        problem: Some((SKIPPED, "no-check")),
        words: no_check(file),
    });
    let others = Outcome::new(LEFT_OUT);
    suites.extend((!left_out.is_empty()).then(|| (&others, skipped.collect())));
    let all = suites.iter().flat_map(|(_, entries)| entries);
    let seconds: f64 = outcomes.iter().map(|outcome| outcome.wall_s).sum();
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"hardloop\" {} time=\"{seconds:.3}\">\n",
        counts(all)
    );
    for (outcome, entries) in &suites {
        let (suite, time) = (Escaped(&outcome.name), outcome.wall_s);
        xml += &format!(
            "<testsuite name=\"{suite}\" {} time=\"{time:.3}\">\n",
            counts(entries.iter())
        );
        for Entry {
            name,
            problem,
            words,
        } in entries
        {
            let (name, words, share) = (Escaped(name), Escaped(words), time / entries.len() as f64);
            xml += &format!("<testcase classname=\"{suite}\" name=\"{name}\" time=\"{share:.3}\">");
            xml += &match problem {
                Some((SKIPPED, _)) => format!("<{SKIPPED} message=\"{words}\"/>"),
                Some((tag, kind)) => {
                    format!("<{tag} type=\"{kind}\" message=\"{words}\">{words}</{tag}>")
                }
                None => format!("<system-out>{words}</system-out>"),
            };
            xml += "</testcase>\n";
        }
        xml += &format!(
            "<system-out>{}</system-out>\n<system-err>{}</system-err>\n</testsuite>\n",
            Escaped(&outcome.output),
            Escaped(&Vec::from_iter(outcome.remarks()).join("\n"))
        );
    }
    xml + "</testsuites>\n"
}

struct Entry<'a> {
    name: &'a str,
    /// The element and its type.
    problem: Option<(&'static str, &'static str)>,
    words: String,
}

fn entries(outcome: &Outcome) -> Vec<Entry<'_>> {
    let checks = outcome.checks.iter().map(|check| Entry {
        name: &check.name,
        problem: (!check.has_passed).then_some(("failure", "check")),
        words: check.words.clone(),
    });
    let whole = (!outcome.reasons.is_empty()).then(|| Entry {
        name: WHOLE_RUN,
        problem: Some(match outcome.verdict {
            Verdict::Failed => ("failure", "ecu"),
            Verdict::Invalid => ("error", "invalid"),
            _ => ("error", "fault"),
        }),
        words: outcome.reasons.join("\n"),
    });
    checks.chain(whole).collect()
}

fn counts<'a>(entries: impl Iterator<Item = &'a Entry<'a>> + Clone) -> String {
    let count = |wanted| {
        entries
            .clone()
            .filter(|entry| entry.problem.is_some_and(|(tag, _)| tag == wanted))
            .count()
    };
    let (tests, failures, errors) = (entries.clone().count(), count("failure"), count("error"));
    format!(
        "tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{}\"",
        count(SKIPPED)
    )
}
