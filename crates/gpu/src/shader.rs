//! The shaders, and the making of each variant's source.

use crate::flags;
use harmonium_core::backend::{Form, vectors};
use harmonium_core::units::LARGEST_PARAMETER;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shader {
    Product(Product),
    Sites,
    /// The fetch and step shaders have several entry points, and the string names one.
    Fetch(&'static str),
    Step(&'static str),
    Count,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Product {
    pub tile: Tile,
    /// The forms of the left and the right factor.
    pub forms: [Form; 2],
    /// For each factor, whether its rows are what is summed over.
    pub summed: [bool; 2],
    /// Whether the left factor stands for its sufficient statistics.
    pub statistics: bool,
    /// Whether the sums are stored. If not, they are the inputs of binary units.
    pub stores: bool,
}

/// How a workgroup shares out its part of a product.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tile {
    /// The tile has 64 rows and 64 columns, and each thread takes `own_rows` of the rows.
    Plain { own_rows: usize },
    /// The tile has `groups` subgroups down and across, each with `own` fragments down and across. It sums `chunk`
    /// terms at a time.
    Tensor { cores: TensorCores, groups: [usize; 2], own: [usize; 2], chunk: usize },
}

/// A card multiplies square fragments of this size, with so many threads in a subgroup.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TensorCores {
    pub fragment: usize,
    pub lanes: usize,
}

impl Tile {
    /// The tile's numbers of rows and columns.
    pub fn size(self) -> [usize; 2] {
        match self {
            Tile::Plain { .. } => [64, 64],
            Tile::Tensor { cores, groups, own, .. } => [0, 1].map(|axis| cores.fragment * groups[axis] * own[axis]),
        }
    }
}

fn constants(named: &[(&str, usize)]) -> String {
    named.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect()
}

/// Repeats every line that has `{name}`, with each number below `count` in its place. WGSL cannot ask for a loop to be
/// unrolled, and values that a loop indexes would leave the registers.
fn unrolled(source: &str, name: &str, count: usize) -> String {
    let mark = format!("{{{name}}}");
    let copies = |line: &str| {
        let count = if line.contains(&mark) { count } else { 1 };
        String::from_iter((0..count).map(|number| line.replace(&mark, &number.to_string()) + "\n"))
    };
    source.lines().map(copies).collect()
}

/// A form's type of cell, and the function that turns one into floats.
fn cell(form: Form) -> (&'static str, &'static str) {
    match form {
        Form::Bits => ("u32", "from_bits"),
        Form::Halves => ("array<vec2u, 4>", "from_halves"),
        Form::Floats => ("mat4x4f", "from_floats"),
    }
}

impl Product {
    fn source(self) -> String {
        let truths = [
            ("LEFT_SUMMED", self.summed[0]),
            ("RIGHT_SUMMED", self.summed[1]),
            ("STATISTICS", self.statistics),
            ("STORES", self.stores),
        ];
        let truths = String::from_iter(truths.map(|(name, value)| format!("const {name} = {value};\n")));
        let shared = [&truths, include_str!("shaders/visit.wgsl"), include_str!("shaders/binary.wgsl")].concat();
        match self.tile {
            Tile::Plain { own_rows } => {
                let [(left, from_left), (right, from_right)] = self.forms.map(cell);
                let own = unrolled(include_str!("shaders/plain.wgsl"), "row", own_rows)
                    .replace("{from_left}", from_left)
                    .replace("{from_right}", from_right)
                    .replace("{left_is_real}", &(self.forms[0] == Form::Floats).to_string());
                let cells = format!("alias LeftCell = {left};\nalias RightCell = {right};\n");
                [cells, constants(&[("OWN_ROWS", own_rows)]), shared, own].concat()
            }
            Tile::Tensor { cores: TensorCores { fragment, lanes }, groups, own, chunk } => {
                let types = format!(
                    "enable f16;\nenable wgpu_cooperative_matrix;\n\
                     alias LeftFragment = coop_mat{fragment}x{fragment}<f16, A>;\n\
                     alias RightFragment = coop_mat{fragment}x{fragment}<f16, B>;\n\
                     alias SumsFragment = coop_mat{fragment}x{fragment}<f32, C>;\n"
                );
                let sizes = constants(&[
                    ("FRAGMENT", fragment),
                    ("LANES", lanes),
                    ("GROUPS_DOWN", groups[0]),
                    ("GROUPS_ACROSS", groups[1]),
                    ("OWN_ROWS", own[0]),
                    ("OWN_COLUMNS", own[1]),
                    ("CHUNK", chunk),
                ]);
                let rows = unrolled(include_str!("shaders/tensor.wgsl"), "row", own[0]);
                [types, sizes, shared, unrolled(&rows, "column", own[1])].concat()
            }
        }
    }
}

impl Shader {
    pub fn source(self) -> String {
        let own = match self {
            Shader::Product(product) => product.source(),
            Shader::Sites => [include_str!("shaders/visit.wgsl"), include_str!("shaders/sites.wgsl")].concat(),
            Shader::Fetch(_) => include_str!("shaders/fetch.wgsl").into(),
            Shader::Step(_) => unrolled(include_str!("shaders/step.wgsl"), "copy", 2),
            Shader::Count => include_str!("shaders/count.wgsl").into(),
        };
        let vectors = constants(&[
            ("PARAMETERS", vectors::PARAMETERS),
            ("MEMORY", vectors::MEMORY),
            ("MEANS", vectors::MEANS),
            ("OFFSETS", vectors::OFFSETS),
            ("MAGNITUDES", vectors::MAGNITUDES),
        ]);
        let largest = format!("const LARGEST_PARAMETER = {LARGEST_PARAMETER:e}f;\n");
        let common = include_str!("shaders/common.wgsl").into();
        [unrolled(&own, "quad", 4), constants(flags::ALL), vectors, largest, common].concat()
    }

    pub fn entry_point(self) -> &'static str {
        if let Shader::Fetch(name) | Shader::Step(name) = self { name } else { "main" }
    }

    /// The numbers of the shader's read-only and writable bindings, which follow the data in that order.
    pub fn bindings(self) -> [usize; 2] {
        match self {
            Shader::Product(_) | Shader::Sites => [4, 4],
            Shader::Fetch(_) => [0, 2],
            Shader::Step(_) => [0, 7],
            Shader::Count => [0, 1],
        }
    }
}
