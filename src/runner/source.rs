//! What a variant's app is started from: its settings, its code and its declared system.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::app::{App, Needs};
use super::code::{Code, Codebase};
use super::command::CommandApp;
use super::declared::DeclaredApp;
use super::identity::{Identity, settings_of};
use super::workdir::Workdir;
use crate::agent::system::{Api, System};
use crate::config::{Config, Variant};
use crate::files;

pub struct AppSource {
    pub variant: Variant,
    pub codebase: Arc<Codebase>,
    /// The commit or snapshot to run, where the user's files are not the code to run.
    pub checkout: Option<String>,
    pub system: Option<System>,
}

/// The folder, among a variant's results, with its declared system as it was scored.
pub fn saved_system(results: &Path) -> PathBuf {
    results.join("system")
}

impl AppSource {
    /// The variant as it is today.
    pub fn of(variant: Variant, codebase: Codebase) -> Result<Self> {
        let mut source = AppSource {
            variant,
            codebase: Arc::new(codebase),
            checkout: None,
            system: None,
        };
        if source.variant.git.is_some()
            && let Code::Commit { commit, .. } = source.codebase.code(&source.variant)?
        {
            source.checkout = Some(commit);
        }
        if let Some(path) = &source.variant.system {
            // To read a declaration, nothing needs to be copied or installed.
            let workdir = source.workdir(&Variant::default())?;
            source.system = Some(System::load(&workdir.folder.join(path))?);
        }
        Ok(source)
    }

    pub fn is_paid(&self) -> bool {
        match &self.system {
            Some(system) => system.api() != Api::StandIn || system.has_servers(),
            None => true,
        }
    }

    pub fn runs_commands(&self) -> bool {
        self.system.as_ref().is_none_or(System::has_servers)
    }

    /// A fingerprint of each file of the declared system, by its path.
    pub fn system_fingerprints(&self) -> Result<BTreeMap<String, String>> {
        let mut fingerprints = BTreeMap::new();
        if let Some(system) = &self.system {
            for (path, text) in system.files()? {
                fingerprints.insert(path, files::fingerprint(text));
            }
        }
        Ok(fingerprints)
    }

    pub fn identity(&self) -> Result<Identity> {
        let code = if self.runs_commands() {
            Some(self.codebase.code(&self.variant)?)
        } else {
            None
        };
        Ok(Identity {
            settings: settings_of(&self.variant),
            code,
            system: self.system_fingerprints()?,
        })
    }

    /// The folder to run in. A worktree gets the `copy` and `prepare` of `readied_as`.
    fn workdir(&self, readied_as: &Variant) -> Result<Workdir> {
        let root = &self.codebase.root;
        if let Some(id) = &self.checkout
            && let Some(store) = &self.codebase.store
        {
            return Workdir::checked_out(root, store, id, readied_as);
        }
        Ok(Workdir::here(root))
    }

    pub fn start(
        &self,
        name: &str,
        config: &Config,
        needs: Needs,
        limit: Duration,
    ) -> Result<Box<dyn App>> {
        let variant = &self.variant;
        let workdir = if self.runs_commands() {
            self.workdir(variant)?
        } else {
            Workdir::here(&self.codebase.root)
        };
        if let Some(system) = &self.system {
            let app = DeclaredApp::start(system.clone(), variant, workdir, config, needs)?;
            return Ok(Box::new(app));
        }
        let app = CommandApp::start(name, variant, config, workdir, needs, limit)?;
        Ok(Box::new(app))
    }
}
