//! A compiled kernel, with the state that its calls share.

use std::fmt;
use std::sync::Arc;

use crate::buffers::Pool;
use crate::threads::Pace;
use crate::walks::Rooms;
use crate::{Backend, Real, Signature};

/// Rules, a dynamic program or a graph, ready to [call](Kernel::call) in precision `T`.
///
/// Clones share the code, which the last drop frees. Any number of threads may call it at once.
#[derive(Clone)]
pub struct Kernel<T>(pub(crate) Arc<Compiled<T>>);

pub(crate) struct Compiled<T> {
    pub signature: Arc<Signature>,
    pub backend: Arc<dyn Backend>,
    pub pool: Arc<Pool<T>>,
    /// One for each `Job`.
    pub paces: [Pace; 5],
    /// The threads that share every item, however small, if the kernel is for tests.
    pub eager_team: Option<usize>,
    pub rooms: Rooms,
}

impl<T: Real> Kernel<T> {
    /// # Safety
    /// `backend` must implement the ABI for exactly this signature and `T`.
    #[doc(hidden)]
    pub unsafe fn new(signature: Signature, backend: Arc<dyn Backend>) -> Kernel<T> {
        let signature = Arc::new(signature);
        let (pool, paces, rooms) = Default::default();
        Kernel(Arc::new(Compiled { signature, backend, pool, paces, rooms, eager_team: None }))
    }

    /// For tests: a kernel that runs items one after another, each on this many threads.
    #[doc(hidden)]
    pub fn with_eager_team(&self, threads: usize) -> Kernel<T> {
        let signature = self.0.signature.clone();
        let backend = self.0.backend.clone();
        let (pool, paces, rooms) = Default::default();
        Kernel(Arc::new(Compiled {
            signature,
            backend,
            pool,
            paces,
            rooms,
            eager_team: Some(threads),
        }))
    }

    /// What the kernel takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.0.signature
    }

    /// The bare ABI, for tests that lay out every buffer themselves.
    #[doc(hidden)]
    pub fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }
}

impl<T: Real> fmt::Debug for Kernel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel<{}>({:?})", T::NAME, self.signature().name)
    }
}
