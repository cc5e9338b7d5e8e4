//! Evaluates a graph at many points, one operation at a time over a batch of them.

use std::cell::RefCell;

use fearless_simd::{Level, dispatch};

use super::elementary;
use super::graph::{Graph, Id, Node};
use super::operation::{Unary, map};

/// The points in a batch: enough to hide the choice of operation, few enough for the L1 cache.
const BATCH: usize = 128;

type Register = [f64; BATCH];

thread_local! {
    /// Kept between calls, so that evaluation allocates nothing.
    static SCRATCH: RefCell<(Vec<f64>, Vec<Register>)> = RefCell::default();
}

/// A graph, split into the terms that are computed once and those computed at each point.
#[derive(Debug)]
pub(super) struct Program {
    /// The terms that do not depend on position. Their operands are places in this list.
    uniform: Vec<Node>,
    /// The steps for a batch, each with the register that it writes.
    steps: Vec<(Step, usize)>,
    registers: usize,
    /// The register that ends up with each result.
    results: Vec<usize>,
    /// The processor's widest instructions, for which the compiler vectorises the loops.
    level: Level,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Repeats a uniform term.
    Fill(usize),
    /// Computes a node whose operands are registers.
    Compute(Node),
}

impl Program {
    pub(super) fn compile(nodes: &[Node], roots: &[Id]) -> Self {
        let mut graph = Graph::default();
        let ids = graph.include_expanded(nodes);
        let (nodes, roots) = graph.extract(&roots.iter().map(|&id| ids[id]).collect::<Vec<_>>());

        let mut uniform = Vec::new();
        let mut slots: Vec<Option<usize>> = Vec::new();
        let mut last_use = vec![None; nodes.len()];
        for (id, &node) in nodes.iter().enumerate() {
            if matches!(node, Node::Coordinate(_)) || node.operands().any(|a| slots[a].is_none()) {
                node.operands().for_each(|operand| last_use[operand] = Some(id));
                slots.push(None);
            } else {
                uniform.push(node.renumbered(|operand| slots[operand].unwrap_or_default()));
                slots.push(Some(uniform.len() - 1));
            }
        }
        roots.iter().for_each(|&root| last_use[root] = Some(nodes.len()));

        let (mut steps, mut registers, mut free) = (Vec::new(), 0, Vec::new());
        let mut register_of = vec![0; nodes.len()];
        for (id, &node) in nodes.iter().enumerate() {
            if last_use[id].is_none() {
                continue;
            }
            register_of[id] = free.pop().unwrap_or(registers);
            registers = registers.max(register_of[id] + 1);
            let step = match slots[id] {
                Some(slot) => Step::Fill(slot),
                None => Step::Compute(node.renumbered(|operand| register_of[operand])),
            };
            steps.push((step, register_of[id]));
            for operand in node.operands() {
                if last_use[operand].take_if(|user| *user == id).is_some() {
                    free.push(register_of[operand]);
                }
            }
        }
        let results = roots.iter().map(|&root| register_of[root]).collect();
        Self { uniform, steps, registers, results, level: Level::new() }
    }

    /// Calls `emit(result, start, values)` with each result for each batch of `points`.
    pub(super) fn run(
        &self,
        points: &[[f64; 3]],
        time: f64,
        mut emit: impl FnMut(usize, usize, &[f64]),
    ) {
        SCRATCH.with_borrow_mut(|(uniform, registers)| {
            self.run_uniform(time, uniform);
            if registers.len() < self.registers {
                registers.resize(self.registers, [0.0; BATCH]);
            }
            for (batch, points) in points.chunks(BATCH).enumerate() {
                self.dispatch_batch(points, uniform, registers);
                for (result, &register) in self.results.iter().enumerate() {
                    emit(result, batch * BATCH, &registers[register][..points.len()]);
                }
            }
        });
    }

    fn run_uniform(&self, time: f64, values: &mut Vec<f64>) {
        values.clear();
        for node in &self.uniform {
            values.push(match *node {
                Node::Constant(bits) => f64::from_bits(bits),
                Node::Time => time,
                Node::Unary(operation, a) => operation.apply([values[a]]),
                Node::Binary(operation, a, b) => operation.apply([values[a], values[b]]),
                Node::If(condition, a, b) => values[if values[condition] != 0.0 { a } else { b }],
                Node::Coordinate(_) => unreachable!("coordinates are not uniform"),
            });
        }
    }

    fn dispatch_batch(&self, points: &[[f64; 3]], uniform: &[f64], registers: &mut [Register]) {
        dispatch!(self.level, _simd => self.run_batch(points, uniform, registers));
    }

    #[inline(always)]
    fn run_batch(&self, points: &[[f64; 3]], uniform: &[f64], registers: &mut [Register]) {
        for &(step, target) in &self.steps {
            // A step never writes a register that it reads.
            let (below, rest) = registers.split_at_mut(target);
            let (out, above) = rest.split_at_mut(1);
            let out = &mut out[0][..points.len()];
            let read = |at: usize| if at < target { &below[at] } else { &above[at - target - 1] };
            match step {
                Step::Fill(slot) => out.fill(uniform[slot]),
                Step::Compute(Node::Coordinate(axis)) => {
                    out.iter_mut().zip(points).for_each(|(out, point)| *out = point[axis]);
                }
                Step::Compute(Node::Unary(Unary::Sin, a)) => elementary::sin(read(a), out),
                Step::Compute(Node::Unary(Unary::Cos, a)) => elementary::cos(read(a), out),
                Step::Compute(Node::Unary(Unary::Exp, a)) => elementary::exp(read(a), out),
                Step::Compute(Node::Unary(operation, a)) => operation.apply_to_all([read(a)], out),
                Step::Compute(Node::Binary(operation, a, b)) => {
                    operation.apply_to_all([read(a), read(b)], out);
                }
                Step::Compute(Node::If(condition, a, b)) => {
                    let operands = [condition, a, b].map(|at| &read(at)[..]);
                    map(operands, out, |[condition, a, b]| if condition != 0.0 { a } else { b });
                }
                Step::Compute(Node::Constant(_) | Node::Time) => unreachable!("these are uniform"),
            }
        }
    }
}
