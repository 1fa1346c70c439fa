//! `lockstep crds`.

use lockstep_api::{admission, crd};

use super::{Error, output};

/// Print what a hub needs: the definitions of Lockstep's kinds, and their admission policy
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  lockstep crds | kubectl apply --server-side -f -")]
pub struct Args {}

pub fn run(_: &Args) -> Result<(), Error> {
    let mut objects = crd::definitions().into_iter().chain(admission::policy());
    objects.try_for_each(|object| {
        output::print(format_args!("---\n{}", serde_yaml::to_string(&object)?))
    })
}
