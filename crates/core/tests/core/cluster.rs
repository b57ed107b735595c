//! Work shared among ranks, which here are threads, and rows that are read a window at a time.

use crate::check::{assert_follows, assert_near, assert_refused};
use crate::determinism::{checkpoint, draw, run_to_the_end};
use crate::gradients::{self, assert_steps_along, likelihood_gradient, unusual_rows};
use crate::models::run;
use crate::models::*;
use crate::oracle::Oracle;
use harmonium_core::base::Archive;
use harmonium_core::estimate::Method::{Ais, Exact, Raise};
use harmonium_core::infer::{Conditions, SampleOptions};
use harmonium_core::learn::{Optimizer, Paged, Pages, Sampler};
use harmonium_core::models::{Family, TrainOptions};
use harmonium_core::rows::Rows;
use harmonium_core::train::{Trainer, TrainingData};
use harmonium_core::units::Units::{Binary, Counts, Drelu};
use harmonium_core::{Cluster, Ranks, Result};
use itertools::{Itertools, iproduct};
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

/// A rank that fails drops its channels, and so takes the others with it.
struct Post {
    rank: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Mutex<Vec<Receiver<Vec<u8>>>>,
}

impl Ranks for Post {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.to.len()
    }

    fn sum(&self, values: &mut [f32]) {
        let all = self.gather(bytemuck::cast_slice(values));
        for (k, value) in values.iter_mut().enumerate() {
            *value = all.iter().map(|own| bytemuck::pod_read_unaligned::<f32>(&own[4 * k..][..4])).sum();
        }
    }

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.to.iter().for_each(|to| to.send(bytes.to_vec()).unwrap());
        self.from.lock().unwrap().iter().map(|from| from.recv().unwrap()).collect()
    }
}

/// What all ranks agree on.
#[track_caller]
pub fn on_ranks<T: PartialEq + Send>(size: usize, work: impl Fn(Cluster) -> T + Sync) -> T {
    let mut posts = (0..size).map(|rank| Post { rank, to: Vec::new(), from: Mutex::default() }).collect_vec();
    for (from, to) in iproduct!(0..size, 0..size) {
        let (sender, receiver) = channel();
        posts[from].to.push(sender);
        posts[to].from.get_mut().unwrap().push(receiver);
    }
    let alone =
        |post| rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| work(Cluster::new(post)));
    let mut results = std::thread::scope(|scope| {
        let ranks = posts.into_iter().map(|post| scope.spawn(|| alone(post))).collect_vec();
        ranks.into_iter().map(|rank| rank.join().unwrap()).collect_vec()
    });
    assert!(results.iter().all_equal(), "the ranks disagree");
    results.remove(0)
}

#[test]
fn evaluations_are_the_same_on_any_number_of_ranks() {
    for machine in
        [rbm(MIXED, (Drelu, 2)), rbm(&[(Counts, 4)], (Binary, 3)), fully_visible((Binary, 5)), dbms().remove(0)]
    {
        let (model, rows) = (fitted(&machine), draw(&fitted(&machine), 23, 1));
        let work = |cluster: Cluster| {
            let mut options = evaluation(&[Ais, Raise], 30, 7);
            options.cluster = cluster;
            format!("{:?}", try_evaluate(&model, &rows, &options).unwrap())
        };
        (2..=3).for_each(|size| assert_eq!(on_ranks(size, work), on_ranks(1, work), "{}", name(&machine)));
    }
}

#[test]
fn the_samples_of_all_ranks_follow_the_exact_distribution() {
    for (machine, count) in iproduct!([rbm(MIXED, (Binary, 3)), rbm(&[(Counts, 4)], (Binary, 3))], [2, 4001]) {
        let samples = on_ranks(3, |cluster| {
            let options = with(|o: &mut SampleOptions| (o.sweeps, o.cluster) = (Some(40), cluster));
            fitted(&machine).sample(count, Conditions::default(), &options, run()).unwrap().rows
        });
        let cells = from_rows(&samples);
        assert!(cells.len() == count && (count == 2 || cells[..1334] != cells[1334..2668]));
        assert_follows(&machine, &samples, &Oracle::new(&machine).distribution(), "on three ranks");
    }
}

#[test]
fn ranks_with_unequal_shares_of_weighted_rows_give_the_gradient() {
    for machine in &[rbm(MIXED, (Binary, 3)), rbm(&[(Counts, 4)], (Binary, 3)), fully_visible((Binary, 5))] {
        let mut rows = to_rows(machine, &with_missing(machine, unusual_rows(machine))[1..]);
        rows.weights = Some((0..rows.len()).map(|row| 1.0 + row as f32).collect());
        on_ranks(3, |cluster| {
            let options =
                gradients::options(machine, |o| (o.batch, o.chains, o.cluster) = (Some(11), Some(61), cluster));
            assert_steps_along(machine, &rows, &options, likelihood_gradient(machine, &rows));
        });
    }
}

/// Rows that count how often each is read.
struct Counted(Rows, Mutex<Vec<usize>>);

impl Pages for Counted {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn stretches(&self) -> usize {
        4
    }

    fn read(&self, ranges: &[Range<usize>]) -> Result<Rows> {
        let rows = ranges.iter().cloned().flatten().collect_vec();
        rows.iter().for_each(|&row| self.1.lock().unwrap()[row] += 1);
        Ok(self.0.select(&rows))
    }
}

fn with_pages<T>(rows: &Rows, window: Option<usize>, work: impl FnOnce(TrainingData) -> T) -> (T, Vec<usize>) {
    let counted = Arc::new(Counted(rows.clone(), Mutex::new(vec![0; rows.len()])));
    let (pages, sampled) = (Arc::clone(&counted) as Arc<dyn Pages>, (0..rows.len()).step_by(2).collect_vec());
    let (sample, paged) =
        (rows.select(&sampled), window.map(|window| Paged { pages: &pages, sampled: &sampled, window }));
    let result = work(TrainingData { paged, ..TrainingData::new(if window.is_some() { &sample } else { rows }) });
    (result, counted.1.lock().unwrap().clone())
}

#[test]
fn every_family_resumes_exactly_across_ranks_and_windows() {
    let like = rbm(&[(Binary, 5)], (Binary, 3));
    let rows = to_rows(&like, &with_missing(&like, typical_rows(&like, 451)));
    let families = [
        Family::Rbm,
        Family::Dbm,
        Family::Dbn,
        Family::Helmholtz,
        Family::Autoencoder,
        Family::Mixture,
        Family::Visible,
    ];
    for (family, (size, window)) in iproduct!(families, [(3, None), (1, Some(130)), (2, Some(130))]) {
        on_ranks(size, |cluster| {
            let options = with(|o: &mut TrainOptions| {
                (o.model, o.epochs, o.cluster) = (Some(family), Some(2), cluster);
                o.hidden =
                    (family != Family::Visible).then(|| vec![3; if families[1..5].contains(&family) { 2 } else { 1 }]);
                o.pretraining_epochs =
                    [Family::Dbm, Family::Dbn, Family::Autoencoder].contains(&family).then(|| vec![1]);
            });
            let work = |training_data: TrainingData| {
                let [mut whole, mut resumed] = [(); 2].map(|()| Trainer::new(training_data, &options, isa()).unwrap());
                (0..if family == Family::Mixture { 1 } else { 7 }).for_each(|_| whole.step().unwrap());
                let archive = Archive::from_bytes(&checkpoint(&mut whole)).unwrap();
                resumed.restore(archive.field("record").unwrap(), &archive).unwrap();
                assert!(run_to_the_end(resumed) == run_to_the_end(whole), "{family} on {size} ranks, {window:?}");
            };
            with_pages(&rows, window, work);
        });
    }
}

#[test]
fn each_row_is_read_by_one_rank_and_the_model_is_as_good() {
    let like = rbm_of_strength(&[(Binary, 8)], (Binary, 3), 2.0);
    let (mut cells, reads) = (typical_rows(&like, 2003), Mutex::new(Vec::new()));
    // In order, so that a window or a rank that kept to one stretch would learn a part of the distribution.
    cells.sort_by(|a, b| a.partial_cmp(b).unwrap());
    let rows = to_rows(&like, &cells);
    let score = |size: usize, window: Option<usize>| {
        on_ranks(size, |cluster| {
            let mut o = training(&like);
            (o.sampler, o.optimizer, o.schedule, o.learning_rate) =
                (Some(Sampler::Pcd), Some(Optimizer::Adam), None, Some(0.03));
            (o.batch, o.chains, o.epochs, o.cluster) = (Some(50), Some(50), Some(60), cluster);
            let (model, own) = with_pages(&rows, window, |training_data| {
                finish(&mut Trainer::new(training_data, &o, isa()).unwrap()).unwrap()
            });
            reads.lock().unwrap().extend((size > 1 && window.is_some()).then_some(own));
            try_evaluate(&model, &rows, &evaluation(&[Exact], 1, 2)).unwrap().best().1.value
        })
    };
    let alone = score(1, None);
    for (size, window) in [(3, None), (1, Some(1000)), (3, Some(3000))] {
        assert_near(score(size, window), alone, 0.05, format_args!("{size} ranks, {window:?}"));
    }
    let reads = reads.into_inner().unwrap();
    assert!((0..rows.len()).all(|row| reads.iter().map(|own| own[row]).sum::<usize>() == 1));
}

#[test]
fn ranks_with_different_jobs_are_refused() {
    let like = rbm(&[(Binary, 5)], (Binary, 3));
    let rows = to_rows(&like, &typical_rows(&like, 40));
    on_ranks(2, |cluster| {
        let mut options = training(&like);
        (options.seed, options.cluster) = (cluster.leads().into(), cluster);
        assert_refused(
            Trainer::new(TrainingData::new(&rows), &options, isa()),
            "rank 1 has other data, options or seed",
        );
    });
}
