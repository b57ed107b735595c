use crate::context::{Context, Outcome};
use crate::download::{download, is_intact};
use anyhow::Context as _;
use harmonium::Observer;
use std::path::PathBuf;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// 70,000 handwritten digits of 28 × 28 pixels
    Mnist,
    /// 70,000 pictures of clothes, in the same form
    FashionMnist,
    /// 1,797 handwritten digits of 8 × 8 pixels, each followed by its label
    Digits,
}

struct Set {
    folder: &'static str,
    credit: &'static str,
    address: &'static str,
    /// Each file's name and SHA-256.
    files: &'static [(&'static str, &'static str)],
}

/// The data sets, in the order of their names above.
const SETS: [Set; 3] = [
    Set {
        folder: "mnist",
        credit: "MNIST is by Y. LeCun, C. Cortes and C. Burges.",
        address: "https://ossci-datasets.s3.amazonaws.com/mnist",
        files: &[
            ("train-images-idx3-ubyte.gz", "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"),
            ("train-labels-idx1-ubyte.gz", "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"),
            ("t10k-images-idx3-ubyte.gz", "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"),
            ("t10k-labels-idx1-ubyte.gz", "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"),
        ],
    },
    Set {
        folder: "fashion-mnist",
        credit: "Fashion-MNIST is by H. Xiao, K. Rasul and R. Vollgraf of Zalando, under the MIT licence.",
        address: "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
        files: &[
            ("train-images-idx3-ubyte.gz", "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"),
            ("train-labels-idx1-ubyte.gz", "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"),
            ("t10k-images-idx3-ubyte.gz", "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"),
            ("t10k-labels-idx1-ubyte.gz", "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"),
        ],
    },
    Set {
        folder: "digits",
        credit: "The digits are by E. Alpaydin and C. Kaynak, under the CC BY 4.0 licence.",
        address: "https://raw.githubusercontent.com/scikit-learn/scikit-learn/1.5.0/sklearn/datasets/data",
        files: &[("digits.csv.gz", "09f66e6debdee2cd2b5ae59e0d6abbb73fc2b0e0185d2e1957e9ebb51e23aa22")],
    },
];

/// Download a standard data set, verify its checksums, and print its files' paths
#[derive(clap::Args)]
pub struct Args {
    #[arg(ignore_case = true)]
    name: Name,
    /// The folder for its files [default: NAME under $HARMONIUM_CACHE, or else under ~/.cache/harmonium]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Take the files from under this address
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
}

fn cache() -> Option<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".cache").join("harmonium"));
    std::env::var_os("HARMONIUM_CACHE").filter(|given| !given.is_empty()).map(PathBuf::from).or_else(usual)
}

impl Args {
    pub fn run(self, context: &Context) -> anyhow::Result<Outcome> {
        let set = &SETS[self.name as usize];
        let folder =
            self.output.or_else(|| Some(cache()?.join(set.folder))).context("there is no home folder; give -o DIR")?;
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let address = self.mirror.as_deref().unwrap_or(set.address);
        let mut paths = Vec::new();
        let mut downloaded = 0;
        for (name, checksum) in set.files {
            let url = format!("{}/{name}", address.trim_end_matches('/'));
            let path = folder.join(name);
            if !is_intact(&path, checksum) {
                let remedy = "delete it, or give another folder with -o";
                anyhow::ensure!(!path.exists(), "{} exists, but with another checksum; {remedy}", path.display());
                download(&url, &path, checksum, &context.terminal).with_context(|| format!("cannot fetch {url}"))?;
                downloaded += 1;
            }
            paths.push(path.display().to_string());
        }
        context.terminal.note(set.credit);
        let json = serde_json::json!({"files": paths, "downloaded": downloaded});
        Ok(Outcome { text: paths.join("\n"), json, finished: true })
    }
}
