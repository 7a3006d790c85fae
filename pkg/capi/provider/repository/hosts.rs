//! Which servers are GitHub or GitLab, and which of them a token belongs to.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Context, Result};
use url::Url;

use super::github::{Project, Server};
use super::place;
use crate::capi::variables::Variables;

const GITHUB: &str = "https://github.com";
const GITHUB_API: &str = "https://api.github.com";
const GITLAB: &str = "https://gitlab.com";

pub struct Hosts {
    /// The configured server comes first, and alone has the token.
    github: Vec<Server>,
    gitlab: Url,
    gitlab_token: Option<String>,
    /// Providers that one project releases share its list of releases.
    projects: RefCell<HashMap<String, Project>>,
}

impl Hosts {
    pub fn new(variables: &Variables) -> Result<Self> {
        let setting = |name| variables.get(name).filter(|value| !value.is_empty());
        let url = |name, default: &str| {
            Url::parse(setting(name).unwrap_or(default))
                .with_context(|| format!("`{name}` is not a URL"))
        };
        let public = Server {
            web: GITHUB.parse()?,
            api: GITHUB_API.parse()?,
            token: None,
        };
        let web = url("GITHUB_SERVER_URL", GITHUB)?;
        let usual_api = if web == public.web {
            public.api.clone()
        } else {
            place::extended(&web, ["api", "v3"])
        };
        let api = url("GITHUB_API_URL", usual_api.as_str())?;
        Ok(Self {
            github: vec![
                Server {
                    web,
                    api,
                    token: setting("GITHUB_TOKEN").map(String::from),
                },
                public,
            ],
            gitlab: url("GITLAB_SERVER_URL", GITLAB)?,
            gitlab_token: setting("GITLAB_ACCESS_TOKEN").map(String::from),
            projects: RefCell::default(),
        })
    }

    /// The GitHub project that `url` points into, and the rest of its path.
    pub fn github_project(&self, url: &Url) -> Option<(Project, Vec<String>)> {
        let server = self
            .github
            .iter()
            .find(|server| server.web.origin() == url.origin())?;
        let segments = place::segments(url);
        let [owner, name, rest @ ..] = &segments[..] else {
            return None;
        };
        let project = Project::new(server.clone(), owner, name);
        Some((
            self.projects
                .borrow_mut()
                .entry(project.to_string())
                .or_insert(project)
                .clone(),
            rest.to_vec(),
        ))
    }

    pub fn gitlab_token(&self, url: &Url) -> Option<&str> {
        if url.origin() != self.gitlab.origin() {
            return None;
        }
        self.gitlab_token.as_deref()
    }
}
