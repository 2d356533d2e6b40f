//! What the reports say of each observer's consistency.

use std::fmt::{self, Formatter};

use super::text::rounded;
use crate::{report::html::Page, runtime::report::Report};
use hardloop_core::signal::{Consistency, InnovationSummary};

const HEADINGS: [&str; 4] = ["samples", "mean", "RMS", "beyond 3σ"];

fn figures(summary: &InnovationSummary) -> [String; 4] {
    [
        summary.samples.to_string(),
        format!("{:.2}", summary.mean.clamp(-1e6, 1e6)),
        rounded(summary.rms, 3),
        format!("{:.1}%", 100.0 * summary.beyond_3_sigma),
    ]
}

impl Report {
    fn observers(&self) -> impl Iterator<Item = (&str, &Consistency)> {
        let blocks = self.blocks.iter();
        blocks.filter_map(|block| Some((&*block.name, block.consistency.as_ref()?)))
    }

    /// For each observer, how long it was not valid, and why it started again.
    pub(super) fn validity_remarks(&self) -> impl Iterator<Item = String> {
        self.observers().map(|(name, observer)| {
            let restarts: u64 = observer.restarts.iter().map(|it| it.count).sum();
            let mut remark = format!(
                "`{name}` was not valid for {} s ({:.1}%), and started again {restarts} time(s)",
                rounded(observer.not_valid_s, 4),
                100.0 * observer.not_valid_share
            );
            for (index, restart) in observer.restarts.iter().enumerate() {
                let separator = if index == 0 { ':' } else { ',' };
                remark += &format!("{separator} {} because {}", restart.count, restart.cause);
            }
            remark
        })
    }

    pub(super) fn write_innovations(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (name, observer) in self.observers() {
            writeln!(f, "Normalised innovations of {name}")?;
            let rows = || observer.innovations.iter();
            let width = rows()
                .map(|row| row.channel.chars().count())
                .max()
                .unwrap_or(0);
            let head = ("", HEADINGS.map(str::to_owned));
            for (channel, cells) in [head]
                .into_iter()
                .chain(rows().map(|row| (&*row.channel, figures(row))))
            {
                write!(f, "{channel:width$}")?;
                cells.iter().try_for_each(|cell| write!(f, "{cell:>12}"))?;
                writeln!(f)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    pub(super) fn add_innovations(&self, page: &mut Page) {
        for (name, observer) in self.observers() {
            page.heading(&format!("Normalised innovations of {name}"));
            page.paragraph(
                "A consistent filter gives each channel a mean near 0 and an RMS near 1.",
            );
            let rows = observer.innovations.iter().map(|row| {
                let [samples, mean, rms, beyond] = figures(row);
                [row.channel.clone(), samples, mean, rms, beyond]
            });
            let [samples, mean, rms, beyond] = HEADINGS;
            page.table(["channel", samples, mean, rms, beyond], rows);
        }
    }
}
