//! Draws lines on axes, as SVG.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

const PANEL_SIZE: (u32, u32) = (720, 440);
const TITLE_HEIGHT: u32 = 40;
const FONT: &str = "sans-serif";

/// They differ for readers with any common colour blindness. A panel has one line for each at most.
const COLORS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(153, 153, 153),
];

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A name and the points that a line joins.
pub(super) type Line<'a> = (&'a str, Vec<(f64, f64)>);

/// One pair of axes.
pub(super) struct Panel<'a> {
    pub axis_titles: [&'a str; 2],
    /// Logarithmic axes mark each point, and leave out those that are not positive.
    pub is_logarithmic: bool,
    pub lines: Vec<Line<'a>>,
}

/// The document with `panels` one below the other.
pub(super) fn draw(title: &str, panels: Vec<Panel>) -> String {
    let mut svg = String::new();
    let size = (PANEL_SIZE.0, TITLE_HEIGHT + PANEL_SIZE.1 * panels.len() as u32);
    let paint = |canvas: DrawingArea<SVGBackend, Shift>| {
        canvas.fill(&WHITE)?;
        let below = canvas.titled(&plain(title), (FONT, 22))?;
        for (area, panel) in below.split_evenly((panels.len().max(1), 1)).iter().zip(panels) {
            panel.draw(area)?;
        }
        canvas.present()
    };
    paint(SVGBackend::with_string(&mut svg, size).into_drawing_area())
        .expect("drawing into a string cannot fail");
    svg
}

impl Panel<'_> {
    fn draw(mut self, area: &DrawingArea<SVGBackend, Shift>) -> Drawn {
        let fits = |value: f64| value.is_finite() && (value > 0.0 || !self.is_logarithmic);
        self.lines.iter_mut().for_each(|line| line.1.retain(|&(x, y)| fits(x) && fits(y)));
        self.lines.retain(|line| !line.1.is_empty());
        let points = || self.lines.iter().take(COLORS.len()).flat_map(|line| &line.1);
        let (x, y) = (extent(points().map(|p| p.0)), extent(points().map(|p| p.1)));
        if self.is_logarithmic {
            return self.draw_on(area, decades(x).log_scale(), decades(y).log_scale(), [1.0; 2]);
        }
        // Plotters finds its ticks with absolute thresholds, so it is given numbers near 1.
        let ((x, x_unit), (y, y_unit)) = (in_units(x, 0.0), in_units(y, 0.05));
        self.draw_on(area, x, y, [x_unit, y_unit])
    }

    fn draw_on<R: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>>(
        &self,
        area: &DrawingArea<SVGBackend, Shift>,
        x: R,
        y: R,
        [x_unit, y_unit]: [f64; 2],
    ) -> Drawn {
        let mut chart = ChartBuilder::on(area)
            .margin(20)
            .x_label_area_size(45)
            .y_label_area_size(85)
            .build_cartesian_2d(x, y)?;
        let y_title = match self.lines.len() {
            count if count <= COLORS.len() => self.axis_titles[1].to_owned(),
            count => format!("{} (the first {} of {count})", self.axis_titles[1], COLORS.len()),
        };
        chart
            .configure_mesh()
            .x_desc(self.axis_titles[0])
            .y_desc(y_title)
            .x_label_formatter(&|value| self.tick(value * x_unit))
            .y_label_formatter(&|value| self.tick(value * y_unit))
            .label_style((FONT, 16))
            .light_line_style(BLACK.mix(0.04))
            .draw()?;
        for ((name, points), color) in self.lines.iter().zip(COLORS) {
            let style = color.filled().stroke_width(2);
            let points = points.iter().map(|&(x, y)| (x / x_unit, y / y_unit));
            let marks = if self.is_logarithmic { 3 } else { 0 };
            chart
                .draw_series(LineSeries::new(points, style).point_size(marks))?
                .label(plain(name))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperRight)
            .label_font((FONT, 14))
            .background_style(WHITE.mix(0.8))
            .border_style(BLACK.mix(0.3))
            .draw()
    }

    fn tick(&self, value: f64) -> String {
        let rounded = format!("{value:.7e}").parse().unwrap_or(value) + 0.0;
        match f64::abs(rounded) {
            0.0 | 1e-3..1e5 if !self.is_logarithmic => format!("{rounded}"),
            _ => format!("{rounded:e}"),
        }
    }
}

/// XML has no way to write most control characters.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn extent(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    values.clone().reduce(f64::min).unwrap_or(1.0)..values.reduce(f64::max).unwrap_or(1.0)
}

/// The least range between two powers of ten that holds `range`.
fn decades(range: Range<f64>) -> Range<f64> {
    let low = range.start.log10().floor();
    10f64.powf(low)..10f64.powf(range.end.log10().ceil().max(low + 1.0))
}

/// `range` with a `margin` and some width, as multiples of a power of ten, and that power.
fn in_units(range: Range<f64>, margin: f64) -> (Range<f64>, f64) {
    let largest = range.start.abs().max(range.end.abs());
    if !largest.is_normal() {
        return (-1.0..1.0, 1.0);
    }
    let unit = 10f64.powf(largest.log10().floor());
    let (low, high) = (range.start / unit, range.end / unit);
    let margin = if high - low < 1e-5 { 1e-5 } else { margin * (high - low) };
    (low - margin..high + margin, unit)
}
