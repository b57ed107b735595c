//! Arrays, whose columns all have the same units.

use harmonium_core::rows::{Cells, Part, Rows};
use harmonium_core::units::Units;

use super::table::MOST_CODED;
use super::{Encoded, compact};
use crate::error::{Outcome, refuse};
use crate::formats::{ArrayFile, Container};
use crate::number::{self, Survey};
use crate::schema::{ArrayForm, Form, Framing, Layer, Scale, Slot, Whitening};
use crate::tensor::{Element, MOST_COLUMNS, Tensor, cell_count};
use crate::words::{counted, shape_text};
use crate::{ReadOptions, Schema, VisibleUnits};

/// The most categories that a column of an array may have.
pub(crate) const MOST_CATEGORIES: usize = 1000;
/// An array of bytes that never exceed this is read as plain numbers. As grey levels it would be almost black.
const MOST_SMALL_BYTE: f64 = 31.0;

fn survey(tensor: &Tensor) -> Outcome<Survey> {
    if tensor.element == Element::U8 {
        // Grey pictures are the largest inputs, so only their lowest and highest bytes are surveyed.
        let (lowest, highest) =
            tensor.bytes.iter().fold((255, 0), |(low, high), &byte| (byte.min(low), byte.max(high)));
        return Ok(Survey::of((lowest..=highest).map(f64::from)));
    }
    let survey = Survey::of(tensor.values());
    if !survey.within(-number::LARGEST, number::LARGEST) {
        let at = tensor.values().position(|value| value.abs() > number::LARGEST).unwrap_or(0);
        refuse!("{}, which is infinite or too large; put NaN there if the value is unknown", cell_text(tensor, at));
    }
    Ok(survey)
}

fn cell_text(tensor: &Tensor, at: usize) -> String {
    let row = at / tensor.width() + 1;
    let column = at % tensor.width() + 1;
    format!("row {row}, column {column} holds {}", number::text(tensor.get(at)))
}

fn is_grey(file: &ArrayFile, survey: &Survey) -> bool {
    file.tensor.element == Element::U8 && (file.grey || survey.highest > MOST_SMALL_BYTE)
}

/// Whether bytes look like a few categories that are all in common use, as genotypes are. Counts differ in that their
/// highest value is rare.
fn are_levels(tensor: &Tensor, survey: &Survey) -> bool {
    let at_top = || tensor.bytes.iter().filter(|&&byte| f64::from(byte) == survey.highest).count();
    tensor.element == Element::U8 && survey.highest < 10.0 && 100 * at_top() >= tensor.bytes.len()
}

/// Whether a column is plainly no blend of Gaussians: it is skewed, or one value fills a tenth of it.
fn is_irregular(mut values: Vec<f64>) -> bool {
    values.sort_unstable_by(f64::total_cmp);
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let moment = |power: i32| values.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / count;
    let commonest = values.chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0);
    // The skewness of a normal sample has the standard error √(6 / n).
    let is_skewed = moment(3).abs() > (0.5 + 3.0 * (6.0 / count).sqrt()) * moment(2).powf(1.5);
    commonest < values.len() && (is_skewed || commonest > 2 && 10 * commonest >= values.len())
}

/// Whether an array of real numbers is a table without its header: its rows are flat and narrow, and a tenth of its columns are
/// irregular. Embeddings, spectra and the frames of recordings are not.
fn is_table(file: &ArrayFile) -> bool {
    let tensor = &file.tensor;
    let columns = tensor.width();
    let rows = (0..tensor.rows()).step_by(tensor.rows().div_ceil(5000));
    let observed =
        |column: usize| rows.clone().map(move |row| tensor.get(row * columns + column)).filter(|x| !x.is_nan());
    tensor.shape.len() == 2
        && columns <= MOST_CODED[0]
        && !matches!(file.container, Container::Frames { .. })
        && 10 * (0..columns).filter(|&column| is_irregular(observed(column).collect())).count() >= columns
}

pub(crate) fn infer(file: &ArrayFile, options: &ReadOptions, notes: &mut Vec<String>) -> Outcome<Schema> {
    let tensor = &file.tensor;
    let columns = tensor.width();
    let shape = shape_text(&tensor.shape);
    if tensor.shape.len() < 2 {
        refuse!("it is a flat list of {} values, as labels are; reshape it to rows × columns", tensor.values().count());
    }
    if tensor.bytes.is_empty() || columns > MOST_COLUMNS {
        refuse!("its shape is {shape}; it needs at least one row, and from 1 to {MOST_COLUMNS} columns");
    }
    let survey = survey(tensor)?;
    if survey.observed == 0 {
        refuse!("all of its {shape} cells are NaN, so there is nothing to learn from");
    }
    let grey = is_grey(file, &survey);
    let framing = file.framing.unwrap_or(Framing::Whole);
    let units = options.visible_units.unwrap_or(match framing {
        _ if options.whiten == Some(true) => VisibleUnits::Gaussian,
        Framing::Patches | Framing::Features => VisibleUnits::Gaussian,
        _ if grey || survey.within(0.0, 1.0) => VisibleUnits::Binary,
        _ if survey.signs => VisibleUnits::Spin,
        _ if are_levels(tensor, &survey) => VisibleUnits::Categorical,
        _ if is_table(file) => VisibleUnits::Ordered,
        _ => VisibleUnits::Gaussian,
    });
    let mut layer = match units {
        VisibleUnits::Binary => Layer::new(Units::Binary, columns),
        VisibleUnits::Spin => Layer::new(Units::Spin, columns),
        VisibleUnits::Counts => Layer::new(Units::Counts, columns),
        VisibleUnits::Categorical => {
            Layer::new(Units::Categorical((survey.highest + 1.0).clamp(2.0, MOST_CATEGORIES as f64) as u16), columns)
        }
        VisibleUnits::Gaussian | VisibleUnits::Ordered => {
            let column = |column| (0..tensor.rows()).map(move |row| tensor.get(row * columns + column));
            Layer::gaussian((0..columns).map(column).map(Scale::fit).collect())
        }
    };
    // A covariance model whitens its rows itself.
    let usual = framing == Framing::Patches && options.model != Some(harmonium_core::models::Family::Covariance);
    if options.whiten.unwrap_or(usual && layer.is_real()) {
        if units != VisibleUnits::Gaussian || survey.missing > 0 || columns > harmonium_core::base::MOST_COLUMNS {
            let most = harmonium_core::base::MOST_COLUMNS;
            refuse!(
                "whitening needs Gaussian units, no missing values and at most {most} columns; pass --whiten false"
            );
        }
        let standardised = tensor.values().zip(layer.scales.iter().cycle()).map(|(x, scale)| scale.standardise(x));
        layer.whitening = Some(Whitening::fit(&standardised.collect::<Vec<_>>(), columns));
        notes.push("Rows are whitened (ZCA). Likelihoods and samples are still in the original units.".into());
    } else if framing == Framing::Features {
        notes.push(format!(
            "Each picture is read as {columns} colours and gradients; --features false takes its pixels."
        ));
    } else if layer.is_real() && options.visible_units.is_none() {
        let reading =
            if units == VisibleUnits::Ordered { "a table's numbers are" } else { "real numbers for Gaussian units" };
        notes.push(format!("Values run from {}, and are read as {reading}.", survey.range()));
    } else if units == VisibleUnits::Categorical && options.visible_units.is_none() {
        notes.push(format!(
            "Values run from {}, and are read as categories; --visible-units changes that.",
            survey.range()
        ));
    }
    let grey = grey && !matches!(layer.units, Units::Counts | Units::Categorical(_));
    let form = Form::Array(ArrayForm {
        shape: tensor.shape[1..].to_vec(),
        grey,
        framing,
        coded: units == VisibleUnits::Ordered,
    });
    Ok(Schema { form, layers: vec![layer] })
}

/// Gives `tensor` a first axis of rows if it is one row by itself, and refuses rows of another shape.
pub(crate) fn fit_shape(tensor: &mut Tensor, schema: &Schema) -> Outcome<()> {
    let flat = [schema.columns()];
    let expected = if let Form::Array(array) = &schema.form { &array.shape[..] } else { &flat };
    let sides = |shape: &[usize]| shape.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>();
    let fits = |shape: &[usize]| {
        let given = sides(shape);
        let expected = sides(expected);
        given.iter().product::<usize>() == flat[0] && (given.len() < 2 || expected.len() < 2 || given == expected)
    };
    let shape = shape_text(&tensor.shape);
    match tensor.shape[..] {
        [rows, ref row @ ..] if rows > 0 && fits(row) => {}
        ref row if row == flat || row == expected => tensor.shape.insert(0, 1),
        _ => refuse!("its shape is {shape}, and the model needs one or more rows of {}", shape_text(expected)),
    }
    Ok(())
}

pub(crate) fn encode(file: &mut ArrayFile, schema: &Schema, notes: &mut Vec<String>) -> Outcome<Encoded> {
    let axes = file.tensor.shape.len();
    fit_shape(&mut file.tensor, schema)?;
    file.is_lone_row = file.tensor.shape.len() > axes;
    let layer = &schema.layers[0];
    let survey = survey(&file.tensor)?;
    let trained_on_grey = matches!(&schema.form, Form::Array(array) if array.grey);
    let levels = survey.whole && survey.within(0.0, 255.0) && survey.highest > 1.0;
    let grey = layer.is_two_valued() && (is_grey(file, &survey) || file.grey || trained_on_grey && levels);
    let white = if grey { 255.0 } else { 1.0 };
    if grey {
        notes.push("Grey levels are divided by 255, and taken as the probability that a unit is on.".into());
    } else if layer.units == Units::Binary && !survey.whole {
        notes.push("Values between 0 and 1 are taken as the probability that a unit is on.".into());
    } else if layer.is_real() && trained_on_grey && survey.within(0.0, 1.0) {
        notes.push("Values lie within 0 to 1, but the model learned levels up to 255. They are not rescaled.".into());
    }
    let tensor = &mut file.tensor;
    let bits = layer.units == Units::Binary && survey.bits() && survey.missing == 0;
    let numbers = if schema.is_coded() { Vec::from_iter(tensor.decimals()) } else { Vec::new() };
    let cells = if tensor.element == Element::U8 && (grey || bits) {
        // The rows take the bytes over, so that large data is held once.
        let mut bytes = std::mem::take(&mut tensor.bytes);
        if !grey {
            bytes.iter_mut().for_each(|byte| *byte *= 255);
        }
        Cells::Bytes(bytes)
    } else if bits {
        Cells::Bytes(tensor.values().map(|value| 255 * value as u8).collect())
    } else if grey {
        cell_count(&tensor.shape)?;
        Cells::Floats(tensor.values().map(|value| value as f32 / 255.0).collect())
    } else {
        Cells::Floats(floats(tensor, schema, &survey)?)
    };
    let mut part = Part { units: layer.units, columns: layer.columns, cells };
    compact(&mut part);
    Ok(Encoded { rows: Rows { numbers, ..Rows::new(vec![part]) }, white })
}

fn floats(tensor: &Tensor, schema: &Schema, survey: &Survey) -> Outcome<Vec<f32>> {
    let slots = schema.slots();
    let mut cells = Vec::with_capacity(cell_count(&[tensor.rows(), slots.len()])?);
    for (value, slot) in tensor.values().zip(slots.iter().cycle()) {
        let Some(cell) = slot.cell(value) else {
            refuse!("{}; {}", cell_text(tensor, cells.len()), unsuitable(slot, survey));
        };
        cells.push(cell);
    }
    if let Some(whitening) = &schema.layers[0].whitening {
        if survey.missing > 0 {
            refuse!(
                "it has {}, and a whitened model takes none; train with --whiten false",
                counted(survey.missing, "missing value")
            );
        }
        whitening.apply(&mut cells);
    }
    Ok(cells)
}

/// Why some values do not suit a column's units, and what to do.
pub(crate) fn unsuitable(slot: &Slot, survey: &Survey) -> String {
    let (units, remedy) = match slot.layer.units {
        Units::Binary if survey.signs => ("binary", "map -1 to 0, or train with --visible-units spin"),
        Units::Binary => ("binary", "divide by the largest value or binarise, or train with --visible-units gaussian"),
        Units::Spin if survey.bits() => ("spin", "map 0 to -1, or train with --visible-units binary"),
        Units::Spin => ("spin", "take the signs, or train with --visible-units gaussian"),
        Units::Counts => {
            ("count", "give whole numbers from 0 with no missing values, or train with --visible-units gaussian")
        }
        Units::Categorical(_) => ("categorical", "number the categories from 0, or give them in a table"),
        _ => ("Gaussian", "leave the cell empty, or NaN, where the value is unknown"),
    };
    format!("the values run from {}, and {units} units need {}: {remedy}", survey.range(), slot.expected())
}
