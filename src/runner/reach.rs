//! Which folders of a shared repository an app could load from.
//!
//! To load a file outside its own folder, an app must name it somewhere: in a path, an import or a list of packages.
//! A name that is there by chance only makes a rerun use the snapshot, so every doubt counts as a use.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::config::Variant;

/// Nearly every project has folders of these names, so they point at none.
const COMMON_FOLDERS: [&str; 4] = ["src", "lib", "test", "tests"];
/// A larger file is data, and imports nothing.
const LARGEST_SOURCE: u64 = 2 << 20;

/// The files of a repository, from its top.
pub struct Layout<'a> {
    pub top: &'a Path,
    /// The folder of onefold.toml.
    pub home: &'a Path,
    pub files: BTreeSet<PathBuf>,
}

/// A folder or file that lies beside the app's folder, or beside one above it.
#[derive(Default)]
struct Neighbour<'a> {
    names: BTreeSet<String>,
    files: Vec<&'a Path>,
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

impl Layout<'_> {
    /// The folders that neither the app nor anything that it uses names.
    pub fn out_of_reach(&self, variant: &Variant) -> Vec<PathBuf> {
        if !self.starts_at_home(variant) {
            return Vec::new();
        }
        let mut named: HashSet<_> = words(&settings_text(variant)).collect();
        let mut neighbours = self.neighbours();
        let files = self.files.iter().map(PathBuf::as_path);
        let mut unread: Vec<_> = files.filter(|file| file.starts_with(self.home)).collect();
        while !unread.is_empty() {
            for file in unread.drain(..) {
                named.extend(words(&self.text_of(file)));
            }
            let is_named = |name: &String| words(name).all(|word| named.contains(&word));
            neighbours.retain(|_, neighbour| {
                let is_reached = neighbour.names.iter().any(is_named);
                if is_reached {
                    unread.append(&mut neighbour.files);
                }
                !is_reached
            });
        }
        // Tools look upwards for their settings, so a loose file above the app needs no mention.
        let unnamed = neighbours.into_keys();
        unnamed.filter(|path| !self.files.contains(path)).collect()
    }

    /// Whether the command names a file in the app's folder. One such as `make serve` could start anywhere.
    fn starts_at_home(&self, variant: &Variant) -> bool {
        let is_at_home = |word: &String| {
            let path = self.home.join(word.trim_start_matches("./"));
            self.files.contains(&path)
        };
        let serves_from_home = variant.serve.is_empty() || variant.serve.iter().any(is_at_home);
        variant.command.iter().any(is_at_home) && serves_from_home
    }

    fn neighbours(&self) -> BTreeMap<PathBuf, Neighbour<'_>> {
        let mut neighbours = BTreeMap::<_, Neighbour>::new();
        for file in self
            .files
            .iter()
            .filter(|file| !file.starts_with(self.home))
        {
            let pairs = file.iter().zip(self.home);
            let shared = pairs.take_while(|(own, home)| own == home).count();
            let place: PathBuf = file.iter().take(shared + 1).collect();
            let neighbour = neighbours.entry(place).or_default();
            neighbour.files.push(file);
            // A package is imported by the name of a folder inside it, and a lone module by its own.
            let stem = file.with_extension("");
            let parts: Vec<_> = stem.iter().skip(shared).collect();
            let is_module = file.extension().is_some_and(|extension| extension == "py");
            for (depth, part) in parts.iter().enumerate() {
                let name = part.to_string_lossy();
                let is_folder = depth + 1 < parts.len();
                let is_telling = !COMMON_FOLDERS.contains(&&*name) && !name.starts_with("__");
                if depth == 0 || is_telling && (is_folder || is_module) {
                    neighbour.names.insert(name.into());
                }
            }
        }
        neighbours
    }

    /// A file's text, or where a link points.
    fn text_of(&self, file: &Path) -> String {
        let path = self.top.join(file);
        if let Ok(target) = path.read_link() {
            return target.display().to_string();
        }
        if path
            .metadata()
            .is_ok_and(|found| found.len() > LARGEST_SOURCE)
        {
            return String::new();
        }
        String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into()
    }
}

fn settings_text(variant: &Variant) -> String {
    let commands = [
        &variant.command,
        &variant.serve,
        &variant.setup,
        &variant.teardown,
        &variant.prepare,
    ];
    let words = commands.into_iter().flatten().chain(variant.env.values());
    words.cloned().collect::<Vec<_>>().join(" ")
}
