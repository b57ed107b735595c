//! Fitting a Potts or Ising model to all the rows at once, by pseudo-likelihood.
//!
//! The problem is convex. With centred fields and a diagonal preconditioner, L-BFGS solves it for a protein in about twenty
//! iterations.

mod conditionals;
mod lbfgs;
mod prior;
mod shape;

pub(crate) use prior::Prior;
pub(crate) use shape::Shape;

use super::{LearnerStart, Resumable, Settings};
use crate::base::{Archive, parallel, require};
use crate::machine::Machine;
use crate::units::{Layer, Units};
use crate::{Cluster, Result};
use conditionals::{Conditionals, Slopes};
use harmonium_kernels::{Isa, Matrix};
use itertools::izip;
use lbfgs::{Secant, add, dot, write_step};
use serde::{Deserialize, Serialize};

/// The secants that L-BFGS keeps have about this many cells in all.
const SECANT_CELLS: usize = 1 << 26;
/// The gain is averaged over so many iterations.
const WINDOW: usize = 3;
/// How often a learned prior is revised. Until the last time, the tolerance is this many times as wide.
pub(crate) const REVISIONS: usize = 3;
const ROUGHNESS: f64 = 10.0;
/// After so many shorter and shorter tries, a step's gain is lost in rounding.
const MOST_TRIES: usize = 8;

/// How far the search is.
#[derive(Default, Serialize, Deserialize)]
struct Search {
    /// The losses since the prior was last revised.
    losses: Vec<f64>,
    revisions: usize,
    has_converged: bool,
}

/// The loss at the present parameters, its gradient, and what [`Prior::add`] finds.
struct Point {
    loss: f64,
    determined: f64,
    gradient: Matrix,
    scales: Matrix,
}

pub struct PseudoFit {
    conditionals: Conditionals,
    prior: Prior,
    /// One row, in the order of [`Shape`]. The fields are centred.
    parameters: Matrix,
    point: Option<Point>,
    secants: Vec<Secant>,
    slopes: Vec<Slopes>,
    search: Search,
    settings: Settings,
    units: Units,
    cluster: Cluster,
    isa: Isa,
}

impl PseudoFit {
    /// Begins at a fully visible machine.
    pub fn new(machine: &Machine, LearnerStart { settings, inputs, key, .. }: LearnerStart) -> PseudoFit {
        let conditionals = Conditionals::new(&inputs.rows, &inputs.training, &inputs.cluster, inputs.isa, key);
        let Conditionals { shape, weight, ref frequencies, .. } = conditionals;
        let units = machine.layers[0].units;
        let mut prior =
            Prior::new(shape, (weight * settings.weight_decay) as f32, inputs.edges.as_deref(), frequencies, weight);
        // A weight between 0/1 units is four times the coupling of their spins.
        prior.l1 = (2.0 * weight * settings.l1 / if units == Units::Spin { 4.0 } else { 1.0 }) as f32;
        prior.field_penalty = (weight * settings.field_decay) as f32;

        let mut parameters = Matrix::zeros(1, shape.size());
        for (i, (fields, blocks)) in shape.segments(parameters.all_mut()).into_iter().enumerate() {
            for (a, field) in fields.iter_mut().enumerate() {
                let weights = machine.couplings[0].weights.row(shape.in_machine(i, a));
                *field = machine.layers[0].bias()[shape.in_machine(i, a)];
                for j in (0..shape.sites).filter(|&j| prior.precisions.row(i)[j].is_finite()) {
                    for (b, frequency) in frequencies[shape.units_of(j)].iter().enumerate() {
                        let coupling = weights[shape.in_machine(j, b)];
                        *field += frequency * coupling;
                        if j < i {
                            blocks[(j * shape.colours + a) * shape.colours + b] = coupling;
                        }
                    }
                }
            }
        }
        PseudoFit {
            conditionals,
            prior,
            parameters,
            point: None,
            secants: Vec::new(),
            slopes: Vec::new(),
            search: Search::default(),
            settings: settings.clone(),
            units,
            cluster: inputs.cluster.clone(),
            isa: inputs.isa,
        }
    }

    /// The machine as it stands.
    pub fn machine(&self) -> Machine {
        let Conditionals { shape, frequencies, .. } = &self.conditionals;
        let parameters = self.parameters.all();
        let mut machine = Machine::fully_visible(Layer::neutral(self.units, shape.sites));
        let weights = &mut machine.couplings[0].weights;
        let stride = weights.stride();
        let mut rows_of_sites = Vec::from_iter((0..shape.sites).map(|_| Vec::new()));
        (0..shape.sites)
            .cycle()
            .zip(weights.all_mut().chunks_mut(stride))
            .for_each(|(i, row)| rows_of_sites[i].push(row));
        let fields = parallel::map(rows_of_sites.into_iter().enumerate(), |(i, mut rows)| {
            let mut fields = parameters[shape.fields(i)].to_vec();
            for j in (0..shape.sites).filter(|&j| j != i) {
                shape.for_each_coupling(parameters, [i, j], |a, b, coupling| {
                    rows[a][shape.in_machine(j, b)] = coupling;
                    fields[a] -= frequencies[j * shape.colours + b] * coupling;
                });
            }
            fields
        });
        for (i, a) in itertools::iproduct!(0..shape.sites, 0..shape.colours) {
            machine.layers[0].bias_mut()[shape.in_machine(i, a)] = fields[i][a];
        }
        machine
    }

    pub fn has_converged(&self) -> bool {
        self.search.has_converged
    }

    fn zeros(&self) -> Matrix {
        Matrix::zeros(1, self.parameters.columns())
    }

    /// Evaluates the present parameters, into two vectors that are no longer needed.
    fn evaluate(&mut self, mut gradient: Matrix, mut scales: Matrix) -> Point {
        let own = self.conditionals.loss(self.parameters.all(), gradient.all_mut(), &mut self.slopes);
        self.cluster.sum([&mut gradient], 1.0);
        let [penalty, determined] =
            self.prior.add(self.parameters.all(), gradient.all_mut(), scales.all_mut(), self.isa);
        Point { loss: self.cluster.joined(&[own]).iter().sum::<f64>() + penalty, determined, gradient, scales }
    }

    /// Takes one step of L-BFGS. Returns false if the loss is no longer a number.
    pub fn iterate(&mut self) -> bool {
        let isa = self.isa;
        let old = self.point.take().unwrap_or_else(|| self.evaluate(self.zeros(), self.zeros()));
        let mut step = self.zeros();
        // At worst, all of a site's couplings pull its field the same way.
        let caution = 1.0 / self.prior.shape.sites as f64;
        write_step(isa, &self.secants, [&old.gradient, &old.scales], caution, &mut step);
        let slope = dot(isa, [&step, &old.gradient]);
        let is_full = self.secants.len() >= (SECANT_CELLS / (2 * step.columns())).clamp(2, 10);
        let spare = if is_full { self.secants.remove(0).change } else { self.zeros() };

        // The step is shortened, to the least of a parabola, until it gains a part of what its slope promises.
        let mut length = 1.0;
        add(isa, &mut self.parameters, length, &step);
        let mut new = self.evaluate(spare, old.scales);
        let mut tries = 1;
        let gains = |new: &Point, length: f64| new.loss < old.loss + 1e-4 * length * slope;
        while !gains(&new, length) && tries < MOST_TRIES {
            let least = -0.5 * slope * length * length / (new.loss - old.loss - slope * length);
            let shorter = least.max(0.1 * length).min(0.5 * length);
            add(isa, &mut self.parameters, shorter - length, &step);
            length = shorter;
            new = self.evaluate(new.gradient, new.scales);
            tries += 1;
        }
        let is_stuck = !gains(&new, length);
        let mut change = old.gradient;
        izip!(change.all_mut(), new.gradient.all()).for_each(|(old, new)| *old = new - *old);
        step.scale(length as f32);
        self.secants.extend(Some(Secant::new(isa, step, change)).filter(|secant| secant.product > 0.0));
        let is_usable = new.loss.is_finite();
        self.conclude(new, is_stuck);
        is_usable
    }

    /// Goes on from a point, unless the gains have become small. Then it revises the prior, or ends.
    fn conclude(&mut self, point: Point, is_stuck: bool) {
        let Settings { tolerance, learns_decay, l1, .. } = self.settings;
        let Search { losses, revisions, has_converged } = &mut self.search;
        let is_rough = learns_decay && *revisions < REVISIONS;
        let small = tolerance * point.determined * if is_rough { ROUGHNESS } else { 1.0 };
        losses.push(point.loss);
        let gain = losses.iter().nth_back(WINDOW).map(|earlier| (earlier - point.loss) / WINDOW as f64);
        let is_level = is_stuck || gain.is_some_and(|gain| gain <= small);
        let prunes = l1 > 0.0 && *revisions == 0;
        if !is_level || !(is_rough || prunes) {
            *has_converged = is_level;
            self.point = Some(point);
            return;
        }
        if prunes {
            self.prior.prune(self.parameters.all(), point.gradient.all(), point.scales.all());
            self.prior.confine(self.parameters.all_mut());
        } else {
            let shape = self.prior.shape;
            self.prior.learn(|i, j| self.parameters.all()[shape.block(i, j).start]);
        }
        *revisions += 1;
        losses.clear();
        self.secants.clear();
    }
}

impl Resumable for PseudoFit {
    fn store(&mut self, common: &mut Archive, _: &mut Archive) {
        common.put_field("trainer.search", &(&self.search, self.secants.len()));
        common.put_matrix("trainer.parameters", &self.parameters);
        common.put_matrix("trainer.precisions", &self.prior.precisions);
        for (k, secant) in self.secants.iter().enumerate() {
            common.put_matrix(&format!("trainer.step.{k}"), &secant.step);
            common.put_matrix(&format!("trainer.change.{k}"), &secant.change);
        }
    }

    fn restore(&mut self, archive: &Archive) -> Result<()> {
        let (search, secants): (Search, usize) = archive.field("trainer.search")?;
        self.search = search;
        archive.fill_matrix("trainer.parameters", &mut self.parameters)?;
        let precisions = archive.matrix("trainer.precisions")?;
        let sites = self.prior.shape.sites;
        let fits =
            [precisions.rows(), precisions.columns()] == [sites; 2] && precisions.cells().all(|cell| cell >= 0.0);
        require!(fits, Damaged, "its prior does not match its model");
        self.prior.precisions = precisions;
        for k in 0..secants {
            let mut step = self.zeros();
            let mut change = self.zeros();
            archive.fill_matrix(&format!("trainer.step.{k}"), &mut step)?;
            archive.fill_matrix(&format!("trainer.change.{k}"), &mut change)?;
            self.secants.push(Secant::new(self.isa, step, change));
        }
        Ok(())
    }
}
