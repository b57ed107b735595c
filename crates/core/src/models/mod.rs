//! The families of models. Each has a file or a folder with its parameters, its defaults, its stages of training and its answers
//! to what a model is asked. [`Model`] lists them, and no layer outside this one needs to tell them apart.

mod answers;
mod autoencoder;
mod caption;
mod classifier;
mod course;
mod covariance;
mod dbm;
mod dbn;
mod defaults;
mod directed;
mod factor_analysis;
mod family;
mod fusion;
mod gated;
mod helmholtz;
mod independent;
mod large_steps;
mod layered;
mod mixture;
mod model;
mod multimodal;
mod options;
mod plan;
mod pretraining;
mod rbm;
mod record;
mod request;
mod seeding;
mod stage;
mod storage;
mod three_way;
mod visible;

pub use answers::{ModelFamily, Parameters};
pub(crate) use autoencoder::plan_reconstruction;
pub use autoencoder::{Autoencoder, Code};
pub use caption::{CaptionModel, Captioner, END, UNKNOWN, Wording, corpus_bleu, tokens_of};
pub(crate) use caption::{PICTURE, caption_layout};
pub use classifier::Classifier;
pub(crate) use classifier::plan_classifier;
pub use course::{Course, Freedom, Leg, Race};
pub use covariance::{Contrast, Covariance, CovarianceDbn, CovarianceRbm};
pub(crate) use covariance::{POOLS, covariance_layout};
pub use dbm::{Dbm, Pretraining};
pub use dbn::Dbn;
pub(crate) use defaults::{Defaults, Task, adam_rate};
pub use directed::{Directed, Stack, label_log_f};
pub(crate) use directed::{WakeSleep, check_unconditional, update_top};
use factor_analysis::{FactorStage, plan_factor_analysis};
pub use family::Family;
pub(crate) use family::{CHAIN_OPTIONS, Fitting, RECIPES, Recipe};
pub(crate) use gated::gated_layout;
pub use gated::{Gated, GatedRbm, H, X, Y};
pub use helmholtz::Helmholtz;
pub use independent::Independent;
use large_steps::enlarge_steps;
pub use layered::{Beliefs, Layered};
pub(crate) use layered::{guesses, mean_field_beliefs};
pub use mixture::Mixture;
pub use model::Model;
pub(crate) use multimodal::{
    Pathways, blank_layers, for_first_of_pathway, for_joint_layer, input_paces, layers_of_pathways, with_pathways,
};
pub use options::{FinetuneOptions, TrainOptions};
pub use plan::{Measure, StageKind, StagePlan};
pub(crate) use pretraining::{Layerwise, MOST_LAYERS, PRETRAINING_OPTIONS, TopLayerStage, add_layer, never_untrained};
pub use rbm::Rbm;
pub(crate) use rbm::{plan_rbm, untrained_rbm};
pub use record::{Point, Record};
pub(crate) use request::Request;
pub(crate) use seeding::{FEWEST_FREE, seeded_rbm, seeded_width};
pub(crate) use stage::{Before, MachineStage};
pub use stage::{Stage, Watched};
pub(crate) use three_way::{
    BLOCK_ROWS, Layout, SUMS, THIRD_ORDER, ThreeWayDefaults, check_conditional, check_method, check_whole, given_input,
};
pub use three_way::{Design, Projection, ThreeWay, cellwise, in_blocks, layer_draws, layer_means, times, weighted};
pub use visible::FullyVisible;
pub(crate) use visible::pseudo_start;
