//! A chart, drawn as SVG.

use std::fmt::{self, Display, Formatter};

use super::{Escaped, axis::Axis};

const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 320.0;
const LEFT: f64 = 76.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 32.0;
const BOTTOM: f64 = HEIGHT - 44.0;
/// These stay distinct under the common kinds of colour blindness.
const COLOURS: [&str; 7] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555",
];

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SeriesStyle {
    /// Straight lines between the points.
    Line,
    /// Each value holds until the next point.
    Steps,
    /// The points are the outline of a tinted area.
    Area,
    /// A dashed vertical line at each point's x.
    Marks,
}

#[derive(Clone, Debug)]
struct Series {
    name: String,
    style: SeriesStyle,
    points: Vec<(f64, f64)>,
}

/// Some series over two axes. It displays as an SVG element, which is also an SVG file.
#[derive(Clone, Debug)]
pub(crate) struct Chart {
    labels: [String; 2],
    is_log: [bool; 2],
    series: Vec<Series>,
}

impl Chart {
    /// An empty chart whose axes have these labels.
    pub(crate) fn new(x: &str, y: &str) -> Self {
        Self {
            labels: [x.to_owned(), y.to_owned()],
            is_log: [false; 2],
            series: Vec::new(),
        }
    }

    /// Makes the x axis logarithmic.
    #[must_use]
    pub(crate) fn log_x(mut self) -> Self {
        self.is_log[0] = true;
        self
    }

    /// Makes the y axis logarithmic. Zero is drawn at its foot.
    #[must_use]
    pub(crate) fn log_y(mut self) -> Self {
        self.is_log[1] = true;
        self
    }

    /// Adds a series. Points that are not finite are left out.
    #[must_use]
    pub(crate) fn with(
        mut self,
        name: &str,
        style: SeriesStyle,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let points = points
            .into_iter()
            .filter(|(x, y)| x.is_finite() && y.is_finite())
            .collect();
        self.series.push(Series {
            name: name.to_owned(),
            style,
            points,
        });
        self
    }

    fn write_axes(&self, f: &mut Formatter<'_>, area: &PlotArea) -> fmt::Result {
        for (value, label) in &area.x.ticks {
            let (x, y) = (area.x_pixel(*value), BOTTOM + 17.0);
            write!(
                f,
                r##"<path d="M{x:.1} {TOP}V{BOTTOM}" stroke="#e2e6ec"/>"##
            )?;
            write!(
                f,
                r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{label}</text>"#
            )?;
        }
        for (value, label) in &area.y.ticks {
            let (x, y) = (LEFT - 6.0, area.y_pixel(*value));
            write!(
                f,
                r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#e2e6ec"/>"##
            )?;
            write!(
                f,
                r#"<text x="{x}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#
            )?;
        }
        let [x_label, y_label] = self.labels.each_ref().map(|label| Escaped(label));
        let (x, y) = ((LEFT + RIGHT) / 2.0, (TOP + BOTTOM) / 2.0);
        write!(
            f,
            r#"<text x="{x}" y="{}" text-anchor="middle">{x_label}</text>"#,
            HEIGHT - 6.0
        )?;
        write!(
            f,
            r#"<text transform="translate(14 {y}) rotate(-90)" text-anchor="middle">{y_label}</text>"#
        )
    }
}

struct PlotArea {
    x: Axis,
    y: Axis,
}

impl PlotArea {
    fn x_pixel(&self, x: f64) -> f64 {
        LEFT + self.x.fraction(x) * (RIGHT - LEFT)
    }

    fn y_pixel(&self, y: f64) -> f64 {
        BOTTOM - self.y.fraction(y) * (BOTTOM - TOP)
    }

    fn write_series(&self, f: &mut Formatter<'_>, series: &Series, colour: &str) -> fmt::Result {
        f.write_str(r#"<path d=""#)?;
        for (index, &(x, y)) in series.points.iter().enumerate() {
            let (x, y) = (self.x_pixel(x), self.y_pixel(y));
            match series.style {
                SeriesStyle::Marks => write!(f, "M{x:.1} {TOP}V{BOTTOM}")?,
                _ if index == 0 => write!(f, "M{x:.1} {y:.1}")?,
                SeriesStyle::Steps => write!(f, "H{x:.1}V{y:.1}")?,
                SeriesStyle::Line | SeriesStyle::Area => write!(f, "L{x:.1} {y:.1}")?,
            }
        }
        match series.style {
            SeriesStyle::Area => write!(f, r#"Z" fill="{colour}" fill-opacity="0.25"/>"#),
            SeriesStyle::Marks => write!(f, r#"" stroke="{colour}" stroke-dasharray="5 4"/>"#),
            _ => write!(f, r#"" fill="none" stroke="{colour}" stroke-width="1.5"/>"#),
        }
    }
}

impl Display for Chart {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let all = self.series.iter();
        let with_height = all
            .clone()
            .filter(|series| series.style != SeriesStyle::Marks);
        let area = PlotArea {
            x: Axis::around(
                all.flat_map(|series| &series.points).map(|point| point.0),
                self.is_log[0],
            ),
            y: Axis::around(
                with_height
                    .flat_map(|series| &series.points)
                    .map(|point| point.1),
                self.is_log[1],
            ),
        };
        write!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" "#
        )?;
        write!(
            f,
            r##"font-family="sans-serif" font-size="12" fill="#1c2330">"##
        )?;
        write!(
            f,
            r##"<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>"##
        )?;
        self.write_axes(f, &area)?;
        let mut legend = LEFT;
        for (series, colour) in self.series.iter().zip(COLOURS.iter().cycle()) {
            area.write_series(f, series, colour)?;
            write!(
                f,
                r#"<rect x="{legend}" y="10" width="12" height="12" fill="{colour}"/>"#
            )?;
            write!(
                f,
                r#"<text x="{}" y="20">{}</text>"#,
                legend + 16.0,
                Escaped(&series.name)
            )?;
            legend += 34.0 + 6.5 * series.name.chars().count() as f64;
        }
        f.write_str("</svg>")
    }
}
