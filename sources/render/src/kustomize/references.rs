//! Name references: a field that names an object follows that object's renaming.

use ahash::{HashMap, HashSet};

use super::{
    config::NameReference,
    field::FieldSpec,
    id::{Id, NO_NAMESPACE},
    nodes, order, refuse,
    resources::{Resource, ResourceIndex},
};
use crate::{
    Result,
    budget::Budget,
    yaml::{Node, NodeValue},
};

pub(super) fn follow(
    resources: &mut [Resource],
    mut rules: Vec<NameReference>,
    budget: &Budget,
) -> Result<()> {
    // Where a field can name several types, the first one in this order gets it.
    rules.sort_by_cached_key(|rule| order::of_type(&rule.group, &rule.version, &rule.kind));
    // The objects are changed while their identities are searched.
    let mut objects: Vec<_> = resources
        .iter_mut()
        .map(|resource| nodes::take(resource.node()))
        .collect();
    let index = Index::new(resources, &rules);
    let mut fields_by_type = HashMap::default();
    for (resource, object) in resources.iter().zip(&mut objects) {
        let id = &resource.id;
        let fields = fields_by_type
            .entry((&id.group, &id.version, &id.kind))
            .or_insert_with(|| fields_of(id, &rules));
        follow_from(resource, object, fields, &index, budget)
            .map_err(|error| resource.name_in_error(&error))?;
    }
    for (resource, object) in resources.iter_mut().zip(objects) {
        resource.document.node = object;
    }
    Ok(())
}

/// The fields in which an object of this type can name another, each with its rule.
fn fields_of<'a>(id: &Id, rules: &'a [NameReference]) -> Vec<(&'a NameReference, &'a FieldSpec)> {
    rules
        .iter()
        .flat_map(|rule| rule.field_specs.iter().map(move |spec| (rule, spec)))
        .filter(|(_, spec)| spec.applies_to(id))
        .collect()
}

fn follow_from(
    referrer: &Resource,
    object: &mut Node,
    fields: &[(&NameReference, &FieldSpec)],
    index: &Index,
    budget: &Budget,
) -> Result<()> {
    let account_namespaces = account_namespaces(referrer, object)?;
    let role = object.get("roleRef").map(|role| {
        ["apiGroup", "kind"].map(|key| nodes::text_of(role, key).unwrap_or_default().to_owned())
    });
    for (rule, spec) in fields {
        let role = role
            .as_ref()
            .filter(|_| spec.path.ends_with(&["roleRef", "name"]));
        let search = Search {
            index,
            referrer,
            rule,
            role,
            account_namespaces: &account_namespaces,
            budget,
        };
        spec.path
            .visit(object, false, |field| search.update(field))?;
    }
    Ok(())
}

/// The namespaces, other than its own, in which a RoleBinding can refer to accounts.
fn account_namespaces(referrer: &Resource, object: &Node) -> Result<Vec<String>> {
    let subjects = object
        .get("subjects")
        .and_then(Node::as_sequence)
        .filter(|_| referrer.id.kind == "RoleBinding");
    let accounts = subjects
        .into_iter()
        .flatten()
        .filter(|subject| nodes::text_of(subject, "kind") == Some("ServiceAccount"));
    let text = |namespace: &Node| match namespace.as_str() {
        Some(namespace) => Ok(namespace.to_owned()),
        None => Err(refuse("the namespace of a subject is blank or no string")),
    };
    accounts
        .filter_map(|account| account.get("namespace"))
        .map(text)
        .collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope<'a> {
    Anywhere,
    NowIn(&'a str),
    OriginallyIn(&'a str),
}

/// The outermost prefix or suffix. It keeps the search short where one base is used many times.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Affix<'a> {
    Any,
    Prefix(Option<&'a String>),
    Suffix(Option<&'a String>),
}

/// The objects that have a former identity.
struct Index<'a> {
    resources: &'a [Resource],
    /// By former name and kind.
    renamed: HashMap<(&'a str, &'a str, Scope<'a>, Affix<'a>), Vec<ResourceIndex>>,
    /// Whether any object has a prefix. Only such an object searches by one.
    has_prefixes: bool,
    has_suffixes: bool,
    /// For each original namespace, where its objects are now, and whether they are accounts.
    moves: HashMap<&'a str, HashSet<(&'a str, bool)>>,
}

impl<'a> Index<'a> {
    fn new(resources: &'a [Resource], rules: &[NameReference]) -> Self {
        let referred: HashSet<_> = rules.iter().map(|rule| &*rule.kind).collect();
        let mut index = Self {
            resources,
            renamed: HashMap::default(),
            has_prefixes: resources.iter().any(|it| !it.prefixes.is_empty()),
            has_suffixes: resources.iter().any(|it| !it.suffixes.is_empty()),
            moves: HashMap::default(),
        };
        for (position, resource) in resources.iter().enumerate() {
            let (then, now) = (resource.original().scope(), resource.id.scope());
            index
                .moves
                .entry(then)
                .or_default()
                .insert((now, is_account(resource)));
            let kinds = resource.former.iter().map(|id| &*id.kind).chain([""]);
            let kinds = distinct(kinds.filter(|kind| referred.contains(kind)));
            for name in distinct(resource.former.iter().map(|id| &*id.name)) {
                for &kind in &kinds {
                    index.add(
                        position,
                        name,
                        kind,
                        [
                            Scope::Anywhere,
                            Scope::NowIn(now),
                            Scope::OriginallyIn(then),
                        ],
                    );
                }
            }
        }
        index
    }

    fn add(&mut self, index: ResourceIndex, name: &'a str, kind: &'a str, scopes: [Scope<'a>; 3]) {
        let resource = &self.resources[index];
        let affixes = [
            Some(Affix::Any),
            self.has_prefixes
                .then_some(Affix::Prefix(resource.prefixes.last())),
            self.has_suffixes
                .then_some(Affix::Suffix(resource.suffixes.last())),
        ];
        for scope in scopes {
            for affix in affixes.into_iter().flatten() {
                self.renamed
                    .entry((name, kind, scope, affix))
                    .or_default()
                    .push(index);
            }
        }
    }
}

/// The search for what one field of one object refers to.
struct Search<'a> {
    index: &'a Index<'a>,
    referrer: &'a Resource,
    rule: &'a NameReference,
    /// The group and kind that a `roleRef` asks for.
    role: Option<&'a [String; 2]>,
    account_namespaces: &'a [String],
    budget: &'a Budget,
}

impl<'a> Search<'a> {
    fn update(&self, field: &mut Node) -> Result<()> {
        match &mut field.content {
            NodeValue::Sequence(items) => items.iter_mut().try_for_each(|item| self.update(item)),
            NodeValue::Scalar(name) => {
                let name = name.text();
                if let Some(id) = agreed(name, &self.find(name, None), |id| [&id.name, ""])? {
                    self.budget.spend(id.name.len())?;
                    *field = nodes::string(&id.name);
                }
                Ok(())
            }
            NodeValue::Mapping(_) => {
                let name = nodes::text_of(field, "name")
                    .ok_or_else(|| refuse("the reference has no name"))?;
                let found = self.find(name, nodes::text_of(field, "namespace"));
                let Some(id) = agreed(name, &found, |id| [&id.name, &id.namespace])? else {
                    return Ok(());
                };
                self.budget.spend(id.name.len() + id.namespace.len())?;
                if !id.namespace.is_empty() {
                    nodes::set(field, &[], "namespace", &id.namespace)?;
                }
                nodes::set(field, &[], "name", &id.name)
            }
        }
    }

    /// The objects that were called `name` and fit best.
    fn find(&self, name: &str, namespace: Option<&str>) -> Vec<&'a Resource> {
        let scopes = self.scopes(namespace);
        let mut found = self
            .candidates(name, &scopes, &[Affix::Any])
            .take(2)
            .collect::<Vec<_>>();
        if found.len() > 1 {
            // Of several copies of a base, the one that came through the same overlays is meant.
            let (prefix, suffix) = (self.referrer.prefixes.last(), self.referrer.suffixes.last());
            let narrowings = [
                Some(vec![Affix::Any]),
                prefix.map(|_| vec![Affix::Prefix(prefix), Affix::Prefix(None)]),
                suffix.map(|_| vec![Affix::Suffix(suffix), Affix::Suffix(None)]),
            ];
            let size = |affixes: &Vec<Affix>| {
                self.buckets(name, &scopes, affixes)
                    .map(<[_]>::len)
                    .sum::<usize>()
            };
            let affixes = narrowings
                .into_iter()
                .flatten()
                .min_by_key(size)
                .unwrap_or_default();
            found = self
                .candidates(name, &scopes, &affixes)
                .filter(|other| self.shares_overlays(other, true))
                .collect();
            if found.len() > 1 {
                found.retain(|other| self.shares_overlays(other, false));
            }
        }
        found
    }

    fn scopes<'s>(&'s self, namespace: Option<&'s str>) -> Vec<Scope<'s>> {
        let own = self.referrer.id.scope();
        let others = self.account_namespaces.iter().map(|namespace| &**namespace);
        let Some(namespace) = namespace else {
            return match own {
                NO_NAMESPACE => vec![Scope::Anywhere],
                _ => distinct([own, NO_NAMESPACE].into_iter().chain(others))
                    .into_iter()
                    .map(Scope::NowIn)
                    .collect(),
            };
        };
        // The namespace is taken for an original one if any visible object came from it.
        let is_original = self.index.moves.get(namespace).is_some_and(|moves| {
            let mut visible = [(own, false), (own, true)]
                .into_iter()
                .chain(others.map(|other| (other, true)));
            own == NO_NAMESPACE || visible.any(|scope| moves.contains(&scope))
        });
        vec![if is_original {
            Scope::OriginallyIn(namespace)
        } else {
            Scope::NowIn(namespace)
        }]
    }

    fn buckets<'s>(
        &'s self,
        name: &'s str,
        scopes: &'s [Scope<'s>],
        affixes: &'s [Affix<'s>],
    ) -> impl Iterator<Item = &'s [ResourceIndex]> {
        let keys = scopes.iter().flat_map(move |scope| {
            affixes
                .iter()
                .map(move |affix| (name, &*self.rule.kind, *scope, *affix))
        });
        let index: &'s Index<'s> = self.index;
        keys.filter_map(|key| index.renamed.get(&key))
            .map(Vec::as_slice)
    }

    fn candidates<'s>(
        &'s self,
        name: &'s str,
        scopes: &'s [Scope<'s>],
        affixes: &'s [Affix<'s>],
    ) -> impl Iterator<Item = &'a Resource> {
        self.buckets(name, scopes, affixes)
            .flatten()
            .map(|index| &self.index.resources[*index])
            .filter(|other| self.can_refer_to(other))
    }

    fn can_refer_to(&self, other: &Resource) -> bool {
        let was_a =
            |group, version, kind| other.former.iter().any(|id| id.is_a(group, version, kind));
        let (own, theirs) = (self.referrer.id.scope(), other.id.scope());
        let is_visible = own == theirs
            || own == NO_NAMESPACE
            || theirs == NO_NAMESPACE
            || (is_account(other) && self.account_namespaces.contains(&other.id.namespace));
        is_visible
            && was_a(&self.rule.group, &self.rule.version, &self.rule.kind)
            && self.role.is_none_or(|[group, kind]| was_a(group, "", kind))
    }

    /// Whether the outer prefixes and suffixes agree. If `loosely`, having none agrees with any.
    fn shares_overlays(&self, other: &Resource, loosely: bool) -> bool {
        let agree = |own: &[String], theirs: &[String]| {
            (loosely || own.is_empty() == theirs.is_empty())
                && (own.ends_with(theirs) || theirs.ends_with(own))
        };
        agree(&self.referrer.prefixes, &other.prefixes)
            && agree(&self.referrer.suffixes, &other.suffixes)
    }
}

/// The identity that the field gets, if all of `found` agree on the `part` of it that is written.
fn agreed<'a>(
    wanted: &str,
    found: &[&'a Resource],
    part: fn(&Id) -> [&str; 2],
) -> Result<Option<&'a Id>> {
    let Some(first) = found.first().map(|resource| &resource.id) else {
        return Ok(None);
    };
    match found.iter().find(|other| part(&other.id) != part(first)) {
        Some(other) => Err(refuse(format!(
            "{wanted:?} could mean {first} or {}",
            other.id
        ))),
        None => Ok(Some(first)),
    }
}

fn is_account(resource: &Resource) -> bool {
    resource.id.kind == "ServiceAccount"
}

fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut texts: Vec<_> = texts.collect();
    texts.sort_unstable();
    texts.dedup();
    texts
}
