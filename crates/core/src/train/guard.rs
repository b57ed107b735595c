//! How a stage looks after itself. It keeps its best model, goes back to that after a setback, winds up when it overfits, and
//! gives small data its held-out rows back.

use super::{DOUBT, POINTS, Trainer, key_of, view};
use crate::base::require;
use crate::estimate::WithError;
use crate::learn::{Batches, Inputs, Origin};
use crate::models::{Before, Course, Fitting, Leg, Measure, Point, Race};
use crate::{Model, Result};
use harmonium_kernels::Crew;
use itertools::Itertools;

/// A stage overfits when so many measurements in a row say so. Where held-out rows are about to rejoin, fewer must do.
const PATIENCE: usize = 8;
const SHORT_PATIENCE: usize = 3;
/// A fall of the likelihood by 1 nat, and this much more for each column, is a setback, if it also loses this part of
/// what the stage has gained.
const FALL_PER_COLUMN: f64 = 0.04;
const FALL_PER_GAIN: f64 = 0.3;
const MOST_SETBACKS: u32 = 10;
/// A swing of fewer nats passes, even in data that has little structure to lose.
const WIDE_SWING: f64 = 60.0;
/// Held-out rows rejoin if there is one for so many training rows, and by this share of the stage.
const SMALL_DATA: usize = 25;
const REJOINING: f64 = 0.7;

impl Trainer<'_> {
    /// Whether the stage's model is its best one, and not its last.
    fn keeps_best(&self) -> bool {
        self.validates || self.plan().freedom.guarded
    }

    fn merit(&self, point: &Point) -> f64 {
        self.plan().measure().merit(point.held_out.unwrap_or(point.training))
    }

    /// The fewest nats that count as a fall.
    fn least_fall(&self) -> f64 {
        1.0 + FALL_PER_COLUMN * self.inputs().rows.parts.iter().map(|part| part.columns).sum::<usize>() as f64
    }

    pub(super) fn lets_shares_swing(&self) -> bool {
        self.plan().freedom.lets_shares_swing && !self.course.is_steadied
    }

    /// Whether a wide swing has left the model worse than an untrained one. Such swings come of groups so far apart that no chain
    /// tells the gradient their shares. They do not pass, and the biases that would mend them raise modes between the groups.
    fn has_swung_too_far(&self, point: &Point) -> bool {
        let is_wide = self.course.best.is_some_and(|best| best.training - point.training > WIDE_SWING);
        let is_ruinous = self.curve.first().is_some_and(|untrained| self.has_fallen(untrained, point));
        self.lets_shares_swing() && is_wide && is_ruinous
    }

    /// Whether a model's fall is only a swing of its groups' shares, which the stage rides out.
    fn is_swing(&self, model: &Model) -> bool {
        let Inputs { isa, cluster, .. } = self.inputs();
        let has_lost_shapes = || {
            let fall = self.monitor.as_ref().and_then(|monitor| monitor.fall_of_shapes(model, *isa));
            cluster.any([fall.is_some_and(|fall| fall > self.least_fall())])[0]
        };
        self.lets_shares_swing() && !has_lost_shapes()
    }

    /// Whether the likelihood of both sets of rows is far below that at another point.
    fn has_fallen(&self, from: &Point, to: &Point) -> bool {
        let fall = (from.training - to.training).min(self.merit(from) - self.merit(to));
        // A stage that goes on from the last one's model, or from a given RBM, has that one's gain behind it too.
        let since = match self.grown_from() {
            Some(rbm) if !rbm.curve.is_empty() => &rbm.curve,
            _ if self.plan().freedom.continues => &self.curve,
            _ => self.points(),
        };
        let gain = since.first().map_or(0.0, |first| from.training - first.training);
        self.plan().measure() == Measure::Likelihood && fall > self.least_fall().max(FALL_PER_GAIN * gain)
    }

    /// Whether the held-out rows have been below the leg's best for so many points, while the training rows were above what they
    /// scored then. A dip of both is the noise of large steps, which passes as the learning rate falls.
    fn is_overfitting(&self, patience: usize) -> bool {
        let start = self.leg().start;
        let points = Vec::from_iter(self.points().iter().filter(|point| point.update > start || start == 0));
        let best = points.iter().position_max_by(|a, b| self.merit(a).total_cmp(&self.merit(b)));
        let fit = |point: &Point| self.plan().measure().merit(point.training);
        best.is_some_and(|best| {
            points.len() > best + patience
                && points
                    .iter()
                    .rev()
                    .take(patience)
                    .all(|point| point.held_out.is_some() && fit(point) > fit(points[best]))
        })
    }

    /// The figures of a model, and the standard error of the gap between them.
    fn measure(&mut self, model: &Model) -> Option<(Point, f64)> {
        let inputs = view(&self.views, &self.stages[self.stage]);
        let epoch = self.update as f64 / inputs.count().div_ceil(self.plan().settings.batch) as f64;
        let own = self.monitor.as_mut()?.measure(&*self.running.stage, model, self.update, inputs.isa);
        // Ranks on different processors would round differently, and must not decide differently.
        let figures = inputs.cluster.first(&Vec::from_iter(own.into_iter().flatten().map(<[f64; 2]>::from)));
        let held_out = figures.get(1).map(|figure| figure[0]);
        let point = Point { stage: self.stage, update: self.update, epoch, training: figures.first()?[0], held_out };
        Some((point, figures.iter().fold(0.0, |error, figure| figure[1].hypot(error))))
    }

    /// Adds a point to the learning curve, and acts on it.
    pub(super) fn watch(&mut self) -> Result<()> {
        let model = self.running.stage.model();
        let (point, error) = self.measure(&model).unzip();
        let is_held_out = self.course.rejoined.is_none();
        self.curve.extend(point.map(|point| Point { held_out: point.held_out.filter(|_| is_held_out), ..point }));
        if !self.keeps_best() {
            return Ok(());
        }
        let best = self.course.best;
        let is_best = point.is_some_and(|point| best.is_none_or(|best| self.merit(&point) >= self.merit(&best)));
        let is_setback = best.is_some_and(|best| point.is_none_or(|point| self.has_fallen(&best, &point)));
        if let Some(monitor) = self.monitor.as_mut().filter(|_| is_best) {
            monitor.best = Some(model.clone());
            self.course.best = point;
        }
        if self.stage_is_over() {
            return self.settle(&model, point);
        }
        // The gap of a ruined model tells of the groups that it has lost, and not of overfitting.
        let telling = point.filter(|_| is_held_out && !is_setback);
        let gap = telling.and_then(|point| Some(point.training - point.held_out?)).zip(error);
        let began_in_ruin = matches!(self.points(), [untrained, tried, ..] if self.has_fallen(untrained, tried));
        match self.course.race {
            _ if self.update == 0 => {}
            Race::TryingPlanned => {
                let l1b = self.course.l1b;
                self.tune_penalty(&model, gap);
                self.course = Course { l1b, race: Race::TryingSgd, ..self.course.clone() };
                let (untrained, _) =
                    self.plan().first_model(Before::Nothing, self.inputs(), key_of(&self.stages, self.stage))?;
                self.restart(&untrained, Origin::Untrained)?;
            }
            // Adam moves every weight alike, which swings the modes' shares most. After a ruinous trial it gets no second one.
            Race::TryingSgd if is_best || began_in_ruin => {
                self.course.race = Race::Sgd;
                self.course.chance_gap = None;
                self.tune_penalty(&model, gap);
            }
            Race::TryingSgd => {
                self.course.race = Race::Planned;
                self.go_back()?;
            }
            _ if self.may_slow_down() && point.is_some_and(|point| self.has_swung_too_far(&point)) => {
                self.course.is_steadied = true;
                self.retreat()?;
            }
            _ if is_setback && self.may_slow_down() && (point.is_none() || !self.is_swing(&model)) => self.retreat()?,
            _ => self.tune_penalty(&model, gap),
        }
        let patience = if self.is_time_to_rejoin() { SHORT_PATIENCE } else { PATIENCE };
        // A penalty that tunes itself undoes overfitting.
        if !self.course.is_winding_up && self.course.l1b.is_none() && self.is_overfitting(patience) {
            self.wind_up(&model, point)?;
        } else if self.is_time_to_rejoin() {
            self.rejoin();
        }
        Ok(())
    }

    fn tune_penalty(&mut self, model: &Model, gap: Option<WithError>) {
        if let Some((machine, gap)) = model.pairwise().zip(gap).filter(|_| self.course.l1b.is_some()) {
            let weights = machine.free_weights(&self.inputs().sites, self.inputs().isa, &Crew::new(1));
            let graph = self.running.stage.learner().and_then(|learner| learner.memory.graph.as_ref());
            self.course.tune_penalty(&weights, graph, gap, self.effective_rows());
        }
    }

    pub(super) fn may_slow_down(&self) -> bool {
        self.plan().freedom.slows_down && self.course.best.is_some() && self.course.setbacks < MOST_SETBACKS
    }

    /// Goes on from another model, with new chains and a new optimiser.
    fn restart(&mut self, model: &Model, origin: Origin) -> Result<()> {
        self.course.restarted = self.update;
        self.begin_again(model, origin)
    }

    /// Goes on from the best model.
    fn go_back(&mut self) -> Result<()> {
        let best = self.monitor.as_ref().and_then(|monitor| monitor.best.clone());
        self.restart(&best.unwrap_or_else(|| self.running.stage.model()), Origin::Trained)
    }

    /// Goes back and slows down. The best model is measured again, since the setback may have shown a mode that it already had.
    pub(super) fn retreat(&mut self) -> Result<()> {
        self.course.setbacks += 1;
        self.go_back()?;
        let again = self.measure(&self.running.stage.model()).map(|found| found.0).zip(self.course.best);
        if let Some((again, best)) = again.filter(|(again, best)| self.merit(again) < self.merit(best)) {
            self.course.best = Some(Point { training: again.training, held_out: again.held_out, ..best });
        }
        Ok(())
    }

    /// Ends a stage that overfits, after a short leg from its best model in which the learning rate falls.
    fn wind_up(&mut self, model: &Model, point: Option<Point>) -> Result<()> {
        let leg = self.leg();
        let start = self.update;
        self.course.is_winding_up = true;
        let Some(best) = self.course.best.filter(|best| self.plan().freedom.guarded && best.update > 0) else {
            self.course.leg = Some(Leg { start, end: start, from: 0.0 });
            return self.settle(model, point);
        };
        let length = (best.update / 3).max(self.total() / POINTS).max(1);
        let from = leg.share(best.update.max(leg.start)).max(0.5);
        self.course.leg = Some(Leg { start, end: leg.end.min(start + length), from });
        self.go_back()?;
        self.rejoin();
        Ok(())
    }

    fn rows_may_rejoin(&self) -> bool {
        let inputs = self.inputs();
        let is_small = inputs.paged.is_none() && SMALL_DATA * inputs.spared().len() >= inputs.count();
        let is_last = self.stages.get(self.stage + 1).is_none_or(|next| next.freedom.continues);
        is_small && self.plan().freedom.guarded && is_last && self.course.rejoined.is_none()
    }

    /// Whether this point of the curve is the last at which the rows are held out.
    pub(super) fn is_time_to_rejoin(&self) -> bool {
        self.update > 0 && self.next_point() as f64 > REJOINING * self.total() as f64 && self.rows_may_rejoin()
    }

    /// Trains on the held-out rows too from here on, if the data is small.
    pub(super) fn rejoin(&mut self) {
        if !self.rows_may_rejoin() {
            return;
        }
        let plan = &self.stages[self.stage];
        let batches =
            Batches::of_all(self.inputs(), plan.settings.batch, key_of(&self.stages, self.stage), self.update);
        if plan.model.recipe().fitting == Fitting::ExpectationMaximisation {
            // EM changes its model only after a whole epoch, so one must fit in.
            let epoch = batches.per_epoch();
            let end = self.update + ((self.leg().end - self.update) / epoch).max(1) * epoch;
            if end > self.total() {
                return;
            }
            self.course.leg = Some(Leg { start: self.update, end, from: 0.0 });
        }
        self.batches = batches;
        self.course.rejoined = Some(self.update);
    }

    /// Chooses between the last model of a stage and its best, and refuses one that is worse than no training.
    fn settle(&mut self, last: &Model, point: Option<Point>) -> Result<()> {
        let inputs = view(&self.views, &self.stages[self.stage]);
        let Some(mut best) = self.course.best else { return Ok(()) };
        // Rows that have rejoined favour the model with the weakest penalty, so they only tell of a clear fall.
        let is_close = |point: &Point| {
            self.course.rejoined.is_some() && self.course.l1b.is_some() && self.merit(point) + DOUBT > self.merit(&best)
        };
        let is_close = point.as_ref().is_some_and(is_close);
        if let Some((point, monitor)) = point.filter(|point| point.update > best.update).zip(self.monitor.as_mut())
            && (is_close || inputs.cluster.any([monitor.refutes_best(last, inputs.isa)])[0])
        {
            monitor.best = Some(last.clone());
            best = point;
        }
        self.course.best = Some(best);
        if let Some(mut kept) =
            self.monitor.as_ref().and_then(|own| own.best.clone()).filter(|_| best.update < self.update)
        {
            self.rebalance(&mut kept)?;
            self.monitor.iter_mut().for_each(|monitor| monitor.best = Some(kept.clone()));
        }
        let is_untrained = self.stage == 0 && self.training_data.init.is_none();
        let Some(first) = self.points().first().filter(|_| is_untrained && self.plan().freedom.guarded) else {
            return Ok(());
        };
        let is_ruined = |point: &Point| self.has_fallen(first, point);
        let rate = self.settings().learning_rate;
        require!(
            !(is_ruined(&best) || best.update == 0 && point.is_none_or(|point| is_ruined(&point))),
            Unsuitable,
            "training only made the model worse than an untrained one, so none was saved; try a --learning-rate below {rate:.1e}"
        );
        Ok(())
    }
}
