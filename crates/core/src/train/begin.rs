//! The model that a stage begins with.

use super::options::Pretraining;
use super::plan::multipliers;
use super::settings::{Settings, Stage};
use super::{Inputs, three_way};
use crate::base::statistics::column_means;
use crate::dense::{Observed, to_rows};
use crate::machine::Machine;
use crate::machine::network::Network;
use crate::mcmc::population::no_rows;
use crate::models::deep::{Stack, Top, classifier_for};
use crate::models::{Code, Family};
use crate::rows::Modality;
use crate::units::Units;
use crate::units::layer::Layer;
use crate::{Fitted, Result};
use harmonium_kernels::{Isa, Key};

/// Rows that give the base rates of a hidden layer.
const FOR_BASE_RATES: usize = 5000;

/// `before` is the model that the run has so far, with the stage that made it unless it came from outside.
pub fn begin(
    settings: &Settings,
    before: Option<(&Fitted, Option<&Settings>)>,
    inputs: &Inputs,
    key: Key,
) -> Result<Fitted> {
    let (base, isa) = (&inputs.base, inputs.isa);
    let label = inputs.classes.map(|classes| Layer::neutral(Units::Categorical(classes as u16), 1));
    let chain = || {
        let on = |below: Machine, sizes: &[usize]| {
            sizes.iter().map(|&size| Layer::neutral(Units::Binary, size)).fold(below, Machine::stacked)
        };
        let pathway = |(input, sizes): (&Modality, &Vec<usize>)| {
            on(Machine::independent(base.base[input.parts.clone()].to_vec()), sizes)
        };
        match &Vec::from_iter(inputs.modalities.iter().zip(&settings.pathways).map(pathway))[..] {
            [] => on(base.machine.clone(), &settings.hidden),
            pathways => on(Machine::abreast(pathways), &settings.hidden[settings.hidden.len() - 1..]),
        }
    };
    Ok(match (settings.stage, before) {
        (Stage::ThreeWay(design), _) => three_way::begin(design, before.map(|(model, _)| model), inputs, key)?,
        (Stage::Flat, None) if settings.model != Family::Rbm => base.with_machine(match settings.model {
            Family::Mixture => {
                base.machine.clone().stacked(Layer::neutral(Units::Categorical(settings.hidden[0] as u16), 1))
            }
            Family::Visible => Machine::fully_visible(base.base[0].clone()),
            _ => base.machine.clone(),
        }),
        (Stage::Flat | Stage::Pretraining { .. }, None) => new_rbm(base, settings, isa, key),
        (Stage::Pretraining { mirrored, .. }, Some((model, last))) => {
            let mut stack = model.frozen(last.map_or([1.0; 2], Settings::scales));
            let label = label.filter(|_| settings.model == Family::Dbn && settings.hidden.len() == inputs.depth);
            let mut top = new_rbm(&top_rates(&stack, label, inputs, key)?, settings, isa, key);
            if mirrored {
                mirror(&model.undirected().machine, &mut top.machine);
            }
            stack.top = Top::Machine(Box::new(top));
            base.with_stack(stack)
        }
        (Stage::Joint { pretraining, .. }, None | Some((_, Some(_)))) => {
            let (mut machine, mut guess) = match before {
                Some((model, last)) => assembled(&model.frozen(last.map_or([1.0; 2], Settings::scales)), pretraining),
                None => {
                    let machine = with_small_weights(chain(), isa, key);
                    (machine.clone(), Network::bottom_up(&machine).0)
                }
            };
            if let Some(label) = label {
                (machine, guess) = (machine.stacked(label.clone()), guess.stacked(label));
            }
            Fitted { recognition: Some(Network(guess)), ..base.with_machine(machine) }
        }
        (Stage::WakeSleep { .. }, None) => {
            let mut stack = Stack::tied(&chain(), Top::Independent);
            stack.up.randomise(1.0, isa, key.named("up"));
            stack.down.randomise(1.0, isa, key.named("down"));
            base.with_stack(stack)
        }
        (Stage::Reconstruction, Some((model, _))) => {
            base.with_stack(model.unrolled(settings.code.unwrap_or(Code::Real)))
        }
        (Stage::Classification { random_start, .. }, Some((model, _))) => {
            let several = inputs.labels.is_some_and(|labels| labels.several.is_some());
            let mut network = classifier_for(model, inputs.classes.unwrap_or(1), several);
            if random_start {
                // Sigmoids need four times the usual spread to pass a signal on.
                network.randomise(4.0, isa, key.named("random"));
                network.layers.iter_mut().for_each(|layer| *layer = Layer::neutral(layer.units, layer.columns));
                network.couplings.last_mut().into_iter().for_each(|softmax| softmax.weights.scale(0.0));
            }
            if let Some((labels, last)) = inputs.labels.filter(|_| several).zip(network.layers.last_mut()) {
                // Most labels are rare, which would take the biases long to learn.
                let (shares, rows) =
                    (column_means(&labels.targets(false, &inputs.training)), inputs.training.len() as f32);
                let odds = shares.iter().map(|share| (share * rows + 1.0) / ((1.0 - share) * rows + 1.0));
                last.bias_mut().iter_mut().zip(odds).for_each(|(bias, odds)| *bias = odds.ln());
            }
            Fitted { classifier: Some(network), ..model.clone() }
        }
        (_, Some((model, _))) => {
            let mut model = Fitted {
                stack: model.stack.clone(),
                recognition: model.machine.is_deep().then(|| model.first_guess().into_owned()),
                ..base.with_machine(model.machine.clone())
            };
            model.undirected_mut().trajectory.clear();
            model
        }
        (Stage::Reconstruction | Stage::Classification { .. }, None) => unreachable!("these stages follow another"),
    })
}

fn new_rbm(base: &Fitted, settings: &Settings, isa: Isa, key: Key) -> Fitted {
    let units = if settings.code == Some(Code::Real) { Units::Gaussian } else { settings.hidden_units.into() };
    let hidden = Layer::neutral(units, settings.hidden[settings.hidden.len() - 1]);
    base.with_machine(with_small_weights(Machine::rbm(base.base.clone(), hidden), isa, key))
}

/// Gives a new RBM's first hidden units the part that the visible ones have in the RBM below. Both then have the same
/// distribution of the layer between them, so the belief net starts as good as that RBM (Hinton, Osindero and Teh, 2006).
fn mirror(below: &Machine, above: &mut Machine) {
    let (top, mut first) = (above.visible, 0);
    for coupling in &below.couplings {
        let (layer, weights) = (&below.layers[coupling.lower], coupling.weights.transposed());
        let size = layer.size();
        above.layers[top].bias_mut()[first..][..size].copy_from_slice(&layer.bias()[..size]);
        for unit in 0..weights.rows() {
            above.couplings[0].weights.row_mut(unit)[first..][..size].copy_from_slice(&weights.row(unit)[..size]);
        }
        first += size;
    }
    for (unit, bias) in below.layers[below.visible].bias().iter().enumerate().take(above.layers[0].size()) {
        let from_the_rest = 0.5 * above.couplings[0].weights.row(unit)[first..].iter().sum::<f32>();
        above.layers[0].bias_mut()[unit] = bias - from_the_rest;
    }
}

/// With small random weights to tell the hidden units apart. The biases make up for the weights' mean input, so that the
/// untrained model keeps the data's frequencies.
fn with_small_weights(mut machine: Machine, isa: Isa, key: Key) -> Machine {
    let spread =
        0.01_f32.min(0.3 / (machine.visible_layers().iter().map(|layer| layer.columns).sum::<usize>() as f32).sqrt());
    let means: Vec<Vec<f32>> = machine.layers.iter().map(|layer| layer.means(isa)).collect();
    for (index, coupling) in machine.couplings.iter_mut().enumerate() {
        let [lower, upper] = machine.layers.get_disjoint_mut([coupling.lower, coupling.upper]).expect("they differ");
        for (unit, mean) in means[coupling.lower].iter().enumerate().take(lower.size()) {
            let row = coupling.weights.row_mut(unit);
            isa.normals(key.named("weights").with(index as u64).with(unit as u64), row);
            row[upper.size()..].fill(0.0);
            for (weight, bias, upper_mean) in itertools::izip!(row, upper.bias_mut(), &means[coupling.upper]) {
                *weight *= spread;
                *bias -= mean * *weight;
                lower.bias_mut()[unit] -= *weight * upper_mean;
            }
        }
    }
    machine
}

/// Independent units like the stack's highest layers on the training rows, beside any label unit.
fn top_rates(stack: &Stack, label: Option<Layer>, inputs: &Inputs, key: Key) -> Result<Fitted> {
    let (key, training) = (key.named("base rates"), &inputs.training);
    let some = Vec::from_iter(key.permutation(training.len()).into_iter().take(FOR_BASE_RATES).map(|k| training[k]));
    let machine = Machine::independent(stack.down.visible_layers().to_vec());
    let mut rows = no_rows(&machine);
    for chosen in some.chunks(256) {
        let (key, isa) = (key.with(chosen[0] as u64), inputs.isa);
        let observed = Observed::of(&inputs.rows, chosen, Some(&|row| key.with(row as u64)), isa);
        let drawn = stack.draw_up(&stack.start(&observed, &inputs.base.base, isa), key.named("up")).values;
        to_rows(&machine.layers, &stack.highest(drawn), &mut rows);
    }
    let base = Vec::from_iter(Fitted::with_data(machine, &rows)?.base.into_iter().chain(label));
    Ok(Fitted::without_data(Machine::independent(base)))
}

/// The deep machine of some pretrained RBMs, in which each gives a layer its share of the input, and their upward pass.
fn assembled(stack: &Stack, scheme: Pretraining) -> (Machine, Machine) {
    let (mut machine, depth) = (stack.generative_chain(), stack.up.depth());
    for (layer, index) in stack.up.features().map(|index| (stack.up.tier_of(index) - 1, index)) {
        let [up, _, weight] = multipliers(scheme, layer, depth);
        let above = if layer + 1 < depth { 1.0 - weight / up } else { 0.0 };
        machine.layers[index].parameters.scale(above);
        machine.layers[index].parameters.add(weight / up, &stack.up.layers[index].parameters);
        for (own, pretrained) in
            machine.couplings.iter_mut().zip(&stack.up.couplings).filter(|pair| pair.0.upper == index)
        {
            own.weights.clone_from(&pretrained.weights);
            own.weights.scale(weight / up);
        }
    }
    (machine, stack.up.0.clone())
}
