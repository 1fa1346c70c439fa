//! Flux's `.sourceignore`. Its lines are those of `.gitignore`, but of all that match a path or a
//! folder above it the last decides, so a line can bring back what is in an ignored folder.

use std::rc::Rc;

use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};

use crate::{Error, Origin, Reason, Result, TreePath, context::Context, yaml};

pub(crate) const FILE_NAME: &str = ".sourceignore";

/// The YAML that Flux leaves out of a source which has no rules of its own.
const DEFAULTS: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\n\
    cloudbuild.yaml\ncodeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml";

/// One line, and the folder that its path starts from.
type Rule = Rc<(TreePath, Gitignore)>;

/// The rules in force in one folder.
#[derive(Clone, Default)]
pub(crate) struct SourceIgnore {
    defaults: Rc<[Rule]>,
    of_files: Vec<Rule>,
    of_spec: Rc<[Rule]>,
}

impl SourceIgnore {
    /// The rules of the spec, and of every folder above `folder`.
    pub(crate) fn above(context: &Context, folder: &TreePath) -> Result<Self> {
        if let Some(parent) = folder.parent() {
            return Self::above(context, &parent)?.with(context, &parent);
        }
        let (spec, origin) = (context.spec, Origin::file("build.ignore"));
        let defaults = if spec.source_ignore { DEFAULTS } else { "" };
        Ok(Self {
            defaults: parse(defaults, folder, &origin)?.into(),
            of_files: Vec::new(),
            of_spec: parse(&spec.ignore.join("\n"), folder, &origin)?.into(),
        })
    }

    /// These rules and those of `folder`.
    pub(crate) fn with(&self, context: &Context, folder: &TreePath) -> Result<Self> {
        let (mut rules, files, path) = (self.clone(), &context.source, folder.join(FILE_NAME)?);
        if context.spec.source_ignore && files.is_file(&path)? {
            let (bytes, origin) = (files.read(&path)?, files.origin(&path));
            let text = yaml::decode(&bytes).map_err(|error| error.in_file(&origin))?;
            rules.of_files.extend(parse(&text, folder, &origin)?);
        }
        Ok(rules)
    }

    pub(crate) fn matches(&self, path: &TreePath, is_folder: bool) -> bool {
        let has_own = !(self.of_files.is_empty() && self.of_spec.is_empty());
        let first = if has_own {
            &self.of_files[..]
        } else {
            &self.defaults[..]
        };
        let verdict = first.iter().chain(&*self.of_spec).rev().find_map(|rule| {
            let (folder, line) = &**rule;
            match line.matched_path_or_any_parents(path.below(folder)?, is_folder) {
                Match::None => None,
                found => Some(found.is_ignore()),
            }
        });
        verdict == Some(true)
    }
}

fn parse(text: &str, folder: &TreePath, origin: &Origin) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let mut builder = GitignoreBuilder::new(".");
        let rule = builder.add_line(None, line).and_then(|it| it.build());
        let rule = rule.map_err(|error| {
            Error::new(Reason::InvalidManifest, error.to_string()).at(&origin.at(number))
        })?;
        rules.extend((!rule.is_empty()).then(|| Rc::new((folder.clone(), rule))));
    }
    Ok(rules)
}
