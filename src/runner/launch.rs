//! What a variant is started from: its settings, its commit and its declared system.

use std::time::Duration;

use anyhow::Result;

use super::app::App;
use super::code::{Code, Project};
use super::command::{CommandApp, Needs};
use super::declared::DeclaredApp;
use super::place::Place;
use super::record::{Identity, settings_of};
use crate::agent::system::{Api, System};
use crate::config::{Config, Variant};
use crate::files;

pub struct Launch {
    pub variant: Variant,
    /// Set where the user's files are not the code to run.
    pub commit: Option<String>,
    pub system: Option<System>,
}

impl Launch {
    /// As the variant is today.
    pub fn of(variant: Variant, project: &Project) -> Result<Self> {
        let mut launch = Launch {
            variant,
            commit: None,
            system: None,
        };
        if launch.variant.git.is_some()
            && let Code::Commit { commit, .. } = project.code(&launch.variant)?
        {
            launch.commit = Some(commit);
        }
        if let Some(path) = &launch.variant.system {
            let bare = Variant::default();
            launch.system = Some(System::load(
                &launch.place(project, &bare)?.folder.join(path),
            )?);
        }
        Ok(launch)
    }

    pub fn is_paid(&self) -> bool {
        self.system
            .as_ref()
            .is_none_or(|system| system.api() != Api::StandIn || system.has_servers())
    }

    pub fn runs_commands(&self) -> bool {
        self.system.as_ref().is_none_or(System::has_servers)
    }

    pub fn system_fingerprints(&self) -> Result<std::collections::BTreeMap<String, String>> {
        let files = self
            .system
            .as_ref()
            .map(System::files)
            .transpose()?
            .unwrap_or_default();
        Ok(files
            .into_iter()
            .map(|(path, text)| (path, files::fingerprint(text)))
            .collect())
    }

    pub fn identity(&self, project: &Project) -> Result<Identity> {
        let code = self
            .runs_commands()
            .then(|| project.code(&self.variant))
            .transpose()?;
        Ok(Identity {
            settings: settings_of(&self.variant),
            code,
            system: self.system_fingerprints()?,
        })
    }

    fn place(&self, project: &Project, readied_as: &Variant) -> Result<Place> {
        match self.commit.as_ref().zip(project.repository.as_ref()) {
            Some((commit, repository)) => {
                Place::at_commit(&project.root, repository, commit, readied_as)
            }
            None => Ok(Place::here(&project.root)),
        }
    }

    pub fn start(
        &self,
        name: &str,
        project: &Project,
        config: &Config,
        needs: Needs,
        limit: Duration,
    ) -> Result<Box<dyn App>> {
        let place = if self.runs_commands() {
            self.place(project, &self.variant)?
        } else {
            Place::here(&project.root)
        };
        Ok(match &self.system {
            Some(system) => Box::new(DeclaredApp::start(
                system.clone(),
                &self.variant,
                place,
                config,
                needs,
            )?),
            None => Box::new(CommandApp::start(name, &self.variant, place, needs, limit)?),
        })
    }
}
