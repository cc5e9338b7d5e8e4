//! What the plots show.

use super::chart::{Line, Panel, draw};
use crate::analysis::{Cycle, ErrorNorms, Moment, Quantity, QuantityKind, Study, Trend};

/// A history is drawn from its extremes in this many spans of time, about one for each pixel.
const SPANS: usize = 600;

/// Draws the estimated error of each adaptive cycle, and the true one if known, against unknowns.
pub fn convergence_plot(title: &str, cycles: &[Cycle]) -> String {
    let line = |error: fn(&Cycle) -> Option<f64>| {
        cycles.iter().filter_map(|cycle| Some((cycle.dofs as f64, error(cycle)?))).collect()
    };
    let lines = vec![
        ("estimate", line(|cycle| Some(cycle.estimate))),
        ("true error", line(|cycle| cycle.relative_error)),
    ];
    let axis_titles = ["unknowns", "relative error in the energy norm"];
    draw(title, vec![Panel { axis_titles, is_logarithmic: true, lines }])
}

/// Draws a study's errors against unknowns, or if it has none, how much each quantity changed.
pub fn study_plot(title: &str, study: &Study) -> String {
    let reports = || study.levels.iter().map(|level| &level.report);
    let errors = |norm: fn(ErrorNorms) -> f64| {
        reports().filter_map(|report| Some((report.dofs as f64, norm(report.error?)))).collect()
    };
    let changes = |trend: &Trend| {
        let size = trend.values.iter().fold(0.0, |size, value| value.abs().max(size));
        let changes = trend.values.array_windows().map(|[a, b]| (b - a).abs() / size);
        reports().skip(1).map(|report| report.dofs as f64).zip(changes).collect()
    };
    // Those that have settled are noise.
    let moves = |trend: &&Trend| {
        let spread = trend.values.array_windows().map(|[a, b]| (b - a).abs()).sum::<f64>();
        trend.limit.is_none_or(|limit| limit.order.is_some() || spread > limit.error / 4.0)
    };
    let (y_title, lines) = if reports().any(|report| report.error.is_some()) {
        ("error", vec![("L2", errors(|error| error.l2)), ("H1", errors(|error| error.h1))])
    } else {
        let lines =
            study.quantities.iter().filter(moves).map(|trend| (&*trend.key, changes(trend)));
        ("relative change from the level before", lines.collect())
    };
    draw(title, vec![Panel { axis_titles: ["unknowns", y_title], is_logarithmic: true, lines }])
}

/// The history of a transient, in memory that does not grow with its steps.
pub(super) struct HistoryPlot {
    title: String,
    traces: Vec<Trace>,
}

struct Trace {
    quantity: Quantity,
    /// Each span so far, with its lowest and its highest point.
    extremes: Vec<(usize, [(f64, f64); 2])>,
}

impl HistoryPlot {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), traces: Vec::new() }
    }

    pub fn add(&mut self, moment: &Moment) {
        if self.traces.is_empty() {
            let trace = |quantity| Trace { quantity, extremes: Vec::new() };
            self.traces = moment.quantities.iter().cloned().map(trace).collect();
        }
        let span = moment.step * SPANS / moment.steps;
        let samples = self.traces.iter_mut().zip(&moment.quantities);
        for (trace, quantity) in samples.filter(|(_, quantity)| quantity.value.is_finite()) {
            let point = (moment.time, quantity.value);
            match trace.extremes.last_mut().filter(|last| last.0 == span) {
                Some((_, [low, _])) if point.1 < low.1 => *low = point,
                Some((_, [_, high])) if point.1 > high.1 => *high = point,
                Some(_) => {}
                None => trace.extremes.push((span, [point; 2])),
            }
        }
    }

    pub fn draw(&self) -> String {
        let panel = |kind, title| {
            let traces = self.traces.iter().filter(|trace| trace.quantity.kind == kind);
            let lines = traces.map(Trace::line).collect();
            Panel { axis_titles: ["time", title], is_logarithmic: false, lines }
        };
        let mut values = panel(QuantityKind::Value, "u");
        if values.lines.is_empty() {
            values = panel(QuantityKind::Integral, "integral of u");
        }
        let mut fluxes = panel(QuantityKind::Flux, "inflow");
        // Insulated boundaries would crowd the others out.
        fluxes.lines.retain(|line| line.1.iter().any(|point| point.1 != 0.0));
        draw(&self.title, vec![values, fluxes])
    }
}

impl Trace {
    fn line(&self) -> Line<'_> {
        let mut points = Vec::from_iter(self.extremes.iter().flat_map(|(_, points)| *points));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points.dedup();
        (&self.quantity.key, points)
    }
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
