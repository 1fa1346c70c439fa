//! One session with `git-upload-pack`: at most one ref listing, then at most one pack.

use std::{io, ops::ControlFlow};

use gix::{
    progress::Discard,
    protocol::{
        Command, Handshake, LsRefsCommand,
        fetch::{Arguments, Response},
        ls_refs::RefPrefixes,
        transport::{Protocol, Service},
    },
};

use super::{
    refs::{Refs, Tip, named_tip},
    store::Store,
    transport::{Connection, classify},
};
use crate::{Reason, Result, error::printable};

/// How a server gives out a commit.
#[derive(Clone, Copy)]
pub(super) enum Availability {
    /// By its hash.
    Direct,
    /// The server promises only the tips of hidden refs. Azure DevOps says so and sends any
    /// commit, so asking is worth a try.
    Uncertain,
    /// Only as part of the history of what it advertises.
    OnlyInHistory,
}

pub(super) struct Session {
    connection: Connection,
    handshake: Handshake,
}

impl Session {
    pub(super) fn open(mut connection: Connection) -> Result<Self> {
        let no_prompt = |_| Ok(None);
        let handshake = gix::protocol::handshake(
            &mut connection.transport,
            Service::UploadPack,
            no_prompt,
            Vec::new(),
            &mut Discard,
        )
        .map_err(|error| connection.errors.explain(&error))?;
        connection.ssh_files = None;
        let format = handshake.capabilities.capability("object-format");
        if format.is_some_and(|format| format.supports("sha1") == Some(false)) {
            return Err(Reason::InvalidContent
                .because("repositories with SHA-256 object names are not supported"));
        }
        Ok(Self {
            connection,
            handshake,
        })
    }

    /// The refs that start with one of `prefixes`, and from an old server all the others too.
    pub(super) fn list(&mut self, prefixes: Vec<String>) -> Result<Refs> {
        let refs = if let Some(advertised) = &self.handshake.refs {
            advertised.clone()
        } else {
            let mut filter = RefPrefixes::new();
            filter.extend(prefixes.into_iter().map(Into::into));
            LsRefsCommand::new(Some(filter), &self.handshake.capabilities, agent())
                .invoke_blocking(&mut self.connection.transport, &mut Discard, false)
                .map_err(|error| self.connection.errors.explain(&error))?
        };
        Ok(refs.into_iter().filter_map(named_tip).collect())
    }

    /// Whether the server will send `tips` when they are asked for by hash.
    pub(super) fn availability(&self, tips: &[Tip]) -> Availability {
        let offers = |name: &str| self.handshake.capabilities.contains(name);
        let advertised = self.advertised();
        if self.handshake.server_protocol_version == Protocol::V2
            || offers("allow-reachable-sha1-in-want")
            || advertised.is_empty()
            || tips
                .iter()
                .all(|tip| advertised_as(*tip, &advertised).is_some())
        {
            Availability::Direct
        } else if offers("allow-tip-sha1-in-want") {
            Availability::Uncertain
        } else {
            Availability::OnlyInHistory
        }
    }

    /// Downloads `tips` without their history, as a difference from what `store` has.
    pub(super) fn fetch_shallow(self, tips: &[Tip], store: &mut Store) -> Result<()> {
        let (mut arguments, advertised) = (self.arguments(), self.advertised());
        for &tip in tips {
            arguments.want(advertised_as(tip, &advertised).unwrap_or(tip).object());
        }
        if arguments.can_use_shallow() {
            for commit in store.recent_commits() {
                arguments.shallow(commit);
                arguments.have(commit);
            }
            arguments.deepen(1);
        }
        self.receive(arguments, tips, store)
    }

    /// Downloads `tips` with so many commits of their history, and without files where the server can
    /// leave those out.
    pub(super) fn fetch_commits(self, tips: &[Tip], depth: usize, store: &mut Store) -> Result<()> {
        let mut arguments = self.arguments();
        for tip in tips {
            arguments.want(tip.commit);
        }
        if arguments.can_use_shallow() {
            arguments.deepen(depth);
        }
        if arguments.can_use_filter() {
            arguments.filter("blob:none");
        }
        self.receive(arguments, tips, store)
    }

    /// Downloads the whole history of every advertised ref, in which `tips` may be.
    pub(super) fn fetch_history(self, tips: &[Tip], store: &mut Store) -> Result<()> {
        let mut arguments = self.arguments();
        for tip in self.advertised() {
            arguments.want(tip.object());
        }
        self.receive(arguments, tips, store)
    }

    /// Empty in version 2 of the protocol, where refs are listed only on request.
    fn advertised(&self) -> Vec<Tip> {
        let refs = self.handshake.refs.iter().flatten().cloned();
        refs.filter_map(named_tip).map(|(_, tip)| tip).collect()
    }

    fn arguments(&self) -> Arguments {
        let version = self.handshake.server_protocol_version;
        let mut features = Command::Fetch.default_features(version, &self.handshake.capabilities);
        // In the old protocol, naming `deepen-relative` turns it on, and a depth then cuts nothing.
        features.retain(|(name, _)| !matches!(*name, "sideband-all" | "deepen-relative"));
        features.push(agent());
        Arguments::new(version, features, false)
    }

    fn receive(mut self, mut arguments: Arguments, tips: &[Tip], store: &mut Store) -> Result<()> {
        let version = self.handshake.server_protocol_version;
        let errors = self.connection.errors.clone();
        let mut reader = arguments
            .send(&mut self.connection.transport, true)
            .map_err(|error| errors.explain(&error))?;
        let response = Response::from_line_reader(version, &mut reader, true, false)
            .map_err(|error| errors.explain(&error))?;
        if !response.has_pack() {
            return Err(errors.explain(&io::Error::other("the server sent no pack")));
        }
        // In the old protocol, gix takes a refusal for the start of the pack.
        if version != Protocol::V2
            && let Some(Ok(Ok(line))) = reader.peek_data_line()
            && let Some(refusal) = line.strip_prefix(b"ERR ")
        {
            return Err(classify(&printable(&String::from_utf8_lossy(refusal))));
        }
        reader.set_progress_handler(Some(Box::new(|is_error, text| {
            if is_error {
                let text = printable(&String::from_utf8_lossy(text));
                errors.record(classify(&text));
            }
            ControlFlow::Continue(())
        })));
        store
            .receive(&mut reader, tips)
            .map_err(|error| errors.take().unwrap_or(error))?;
        // The pack is whole. Reading on only lets the connection be used again.
        let _ = io::copy(&mut reader, &mut io::sink());
        Ok(())
    }
}

/// The advertised ref that brings `tip` along. A pinned commit may come with a tag of it.
fn advertised_as(tip: Tip, advertised: &[Tip]) -> Option<Tip> {
    let brings_it = |it: &Tip| *it == tip || tip.tag.is_none() && it.commit == tip.commit;
    advertised.iter().copied().find(brings_it)
}

fn agent() -> (&'static str, Option<String>) {
    (
        "agent",
        Some(concat!("git/lockstep-", env!("CARGO_PKG_VERSION")).into()),
    )
}
