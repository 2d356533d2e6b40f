//! Recognises result files that hardloop wrote, which a command may replace without `--overwrite`.

use std::{fs::File, io::Read, path::Path};

/// Enough for the header and a row of a CSV file of 20,000 columns.
const MAX_BYTES: u64 = 1 << 20;
const MAX_ROWS: usize = 100;

/// What each kind of report begins with, and what it holds further on.
const REPORT_SIGNATURES: [(&str, &str); 8] = [
    ("{\n  \"format\": ", ",\n  \"rig\": "),
    ("<!DOCTYPE html>\n", "</style>\n</head>\n<body>\n<h1>"),
    ("<?xml ", "\n<testsuites name=\"hardloop\" "),
    ("<svg ", "font-size=\"12\" fill=\"#1c2330\">"),
    ("#", "\nTag=wake_latency_ns,"),
    ("%%MatrixMarket matrix coordinate real symmetric\n", ""),
    ("MDF     4.10    hardloop", ""),
    ("UnFinMF 4.10    hardloop", ""),
];

/// Whether the file at `path` is a CSV file, a report or an MDF export as hardloop writes them.
pub(super) fn is_own_result(path: &Path) -> bool {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(&bytes);
    let is_report = |(start, mark): &(&str, &str)| text.starts_with(start) && text.contains(mark);
    read.is_ok() && (REPORT_SIGNATURES.iter().any(is_report) || is_own_csv(&text))
}

/// A logger or a spreadsheet writes `0`, `0.010` or CRLF, and we write the shortest exact text.
fn is_own_csv(text: &str) -> bool {
    // The last line can be cut short, by a kill or by our reading.
    let Some((whole_lines, _)) = text.rsplit_once('\n') else {
        return false;
    };
    let mut lines = whole_lines.split('\n');
    let is_ours = |cell: &str| cell.parse().is_ok_and(|x: f64| format!("{x:?}") == cell);
    (lines.next()).is_some_and(|header| header == "t" || header.starts_with("t,"))
        && (lines.take(MAX_ROWS)).all(|row| row.split(',').all(is_ours))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::is_own_csv;
    use crate::recording::{csv_header, write_csv_row};

    proptest! {
        #[test]
        fn whatever_we_write_is_ours_wherever_it_is_cut(
            rows in prop::collection::vec([prop::num::f64::ANY; 2], 0..5),
            cut in any::<prop::sample::Index>(),
        ) {
            let mut body = Vec::new();
            for row in rows {
                write_csv_row(&mut body, row).unwrap();
            }
            body.truncate(cut.index(body.len() + 1));
            let header = csv_header(&["t".into(), "a,b".into()]);
            prop_assert!(is_own_csv(&(header + str::from_utf8(&body).unwrap())));
        }
    }

    #[test]
    fn measurements_are_not() {
        for text in [
            "t,x\n0,1.5\n",
            "t,x\n0.010,1.5\n",
            "t,x\r\n0.0,1.5\r\n",
            "time,x\n0.0,1.5\n",
        ] {
            assert!(!is_own_csv(text), "{text}");
        }
    }
}
