//! What an editor asks about a file that is being typed, and so may have errors. It knows nothing
//! of a protocol. Each question parses the text afresh, so nothing can be out of date.

mod completion;
mod symbol;

use std::path::Path;
use std::sync::Arc;

pub use self::completion::{Completion, CompletionKind};
pub use self::symbol::Symbol;
use crate::check::{self, Definitions, Folder, Imports};
use crate::diag::{Diagnostics, Report, Source, Span};
use crate::opt;
use crate::options::Options;
use crate::stack::with_deep_stack;
use crate::syntax::{self, Node, Tree};

/// A source, whose name is its path. The files that it names are read from disk.
#[doc(hidden)]
pub struct Document(Arc<Source>);

/// What a file can name.
struct Outline<'a, 't> {
    tree: &'t Tree,
    definitions: &'a Definitions<'t>,
    atoms: check::Atoms,
    /// The file that the atoms come from, if it is another.
    atoms_file: Option<Arc<Source>>,
}

impl Document {
    pub fn new(source: Source) -> Document {
        Document(Arc::new(source))
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.0
    }

    /// Its errors and warnings. That a file has no kernel yet is no error at any place, and is left out.
    pub fn problems(&self) -> Vec<Report> {
        let mut diagnostics = Diagnostics::default();
        with_deep_stack(|| {
            let Some(tree) = syntax::parse(&self.0, &mut diagnostics) else { return };
            check::kernels(
                &tree,
                &self.folder(),
                &Options::default(),
                opt::refuted,
                &mut diagnostics,
            );
        });
        diagnostics.into_reports().filter(|report| !report.labels.is_empty()).collect()
    }

    /// What the name at `offset` stands for.
    pub fn symbol(&self, offset: u32) -> Option<Symbol> {
        self.with_outline(|outline| outline.symbol(offset))?
    }

    /// The names that can stand at `offset`, and the text before it that they replace.
    pub fn completions(&self, offset: u32) -> Option<(Span, Vec<Completion>)> {
        self.with_outline(|outline| outline.completions(offset))?
    }

    fn folder(&self) -> Folder<'_> {
        let path = Path::new(self.0.name());
        Folder::of_regular_files(path.parent().unwrap_or(path))
    }

    fn with_outline<T>(&self, question: impl FnOnce(&Outline) -> T) -> Option<T> {
        with_deep_stack(|| {
            let ignored = &mut Diagnostics::default();
            let folder = self.folder();
            let tree = &syntax::parse(&self.0, ignored)?;
            let imports = Imports::read(tree, &folder, ignored).unwrap_or_default();
            let definitions = &Definitions::new(tree, &imports, ignored);
            let (atoms, atoms_file) = check::declared_atoms(tree, &folder);
            Some(question(&Outline { tree, definitions, atoms, atoms_file }))
        })
    }
}

impl<'t> Outline<'_, 't> {
    /// The nodes that hold `offset` or end at it, from the item inwards.
    fn path_to(&self, offset: u32) -> Vec<Node<'t>> {
        let inner = |node: &Node<'t>| {
            let started = node.children().take_while(|child| child.span().start <= offset);
            started.last().filter(|child| offset <= child.span().end)
        };
        std::iter::successors(inner(&self.tree.root()), inner).collect()
    }
}
