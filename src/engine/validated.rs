//! A backend that checks no argument itself, behind the launcher's checks.

use ltlc_runtime::abi::{Args, Entry, Memory, Status};
use ltlc_runtime::{Backend, Error, Signature, Team};

use super::host::{Description, Host};
use crate::ir::Float;
use crate::launcher::describe_kernel;

pub struct Validated<B> {
    host: &'static Host,
    kernel: Description,
    inner: B,
}

impl<B: Backend> Validated<B> {
    pub fn new(signature: &Signature, float: Float, inner: B) -> Result<Validated<B>, Error> {
        let host = Host::get()?;
        let kernel = host.place(|module| describe_kernel(module, signature, float, None))?;
        Ok(Validated { host, kernel, inner })
    }
}

impl<B: Backend> Backend for Validated<B> {
    unsafe fn query(
        &self,
        team: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error> {
        // SAFETY: the description is this kernel's, and the caller vouches for the arguments.
        unsafe {
            self.host
                .choose(&self.kernel, args)
                .map_or_else(Ok, |_| self.inner.query(team, entry, args, needs))
        }
    }

    unsafe fn run(&self, team: &Team, entry: Entry, args: &Args) -> Result<Status, Error> {
        // SAFETY: as above.
        unsafe {
            self.host
                .choose(&self.kernel, args)
                .map_or_else(Ok, |_| self.inner.run(team, entry, args))
        }
    }
}
