//! Plots, as SVG.

use std::ops::Range;

use plotters::prelude::*;

use crate::analysis::Cycle;

const SIZE: (u32, u32) = (720, 480);
const FONT: &str = "sans-serif";
const COLORS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];

/// A named line. Logarithmic axes can show only points with positive coordinates.
type Series<'a> = (&'a str, Vec<(f64, f64)>);

/// Draws the estimated error of each adaptive cycle, and the true one if known, against unknowns.
pub fn convergence_plot(title: &str, cycles: &[Cycle]) -> String {
    let line = |error: fn(&Cycle) -> Option<f64>| {
        let points = cycles.iter().filter_map(|cycle| Some((cycle.dofs as f64, error(cycle)?)));
        points.filter(|&(x, y)| x > 0.0 && y > 0.0 && y.is_finite()).collect()
    };
    let series = [
        ("estimate", line(|cycle| Some(cycle.estimate))),
        ("true error", line(|cycle| cycle.relative_error)),
    ];
    let mut svg = String::new();
    draw_logarithmic(&mut svg, title, ["unknowns", "relative error in the energy norm"], &series)
        .expect("drawing into a string cannot fail");
    svg
}

fn draw_logarithmic(
    svg: &mut String,
    title: &str,
    [x_title, y_title]: [&str; 2],
    series: &[Series],
) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
    let points = || series.iter().flat_map(|(_, points)| points);
    let (x, y) = (decades(points().map(|p| p.0)), decades(points().map(|p| p.1)));
    let canvas = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption(title.replace(char::is_control, " "), (FONT, 22))
        .margin(20)
        .x_label_area_size(45)
        .y_label_area_size(70)
        .build_cartesian_2d(x.log_scale(), y.log_scale())?;
    let label = |value: &f64| format!("{value:.0e}");
    chart
        .configure_mesh()
        .x_desc(x_title)
        .y_desc(y_title)
        .x_label_formatter(&label)
        .y_label_formatter(&label)
        .label_style((FONT, 16))
        .light_line_style(BLACK.mix(0.04))
        .draw()?;
    for ((name, points), color) in series.iter().zip(COLORS).filter(|(s, _)| !s.1.is_empty()) {
        let style = color.filled().stroke_width(2);
        chart
            .draw_series(LineSeries::new(points.iter().copied(), style).point_size(3))?
            .label(*name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .label_font((FONT, 16))
        .background_style(WHITE)
        .border_style(BLACK.mix(0.3))
        .draw()?;
    canvas.present()
}

/// The least range between two powers of ten that holds `values`.
fn decades(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let low = values.clone().reduce(f64::min).unwrap_or(1.0).log10().floor();
    let high = values.reduce(f64::max).unwrap_or(1.0).log10().ceil().max(low + 1.0);
    10f64.powf(low)..10f64.powf(high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_stay_text_and_zero_errors_are_left_out() {
        let cycle = |dofs, estimate| Cycle { dofs, estimate, ..Cycle::default() };
        let svg = convergence_plot("<a> & b", &[cycle(10, 0.1), cycle(99, 1e-3), cycle(200, 0.0)]);
        assert!(svg.contains("&lt;a&gt; &amp; b") && !svg.contains("true error"));
        assert_eq!(svg.matches("<circle").count(), 2);
        assert!(convergence_plot("exact at once", &[cycle(10, 0.0)]).contains("</svg>"));
    }
}
